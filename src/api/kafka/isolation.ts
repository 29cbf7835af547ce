import type { Isolation } from '../../model/operations.ts';

export const isolationOf = ({ isolationLevel }: { isolationLevel: number }): Isolation =>
  isolationLevel === 1 ? 'committed' : 'uncommitted';
