/** The flags that the commands which change a cluster's shape have in common. */
import type { ClientFlags } from '../declare.ts';
import { byteRate, wholeNumber } from '../flag-values.ts';

export interface MoveFlags extends ClientFlags {
  readonly partition?: number;
  readonly dryRun?: boolean;
  readonly throttle?: number;
  readonly wait?: boolean;
}

export const nodeList = (text: string): number[] =>
  text.split(',').map((item) => wholeNumber(0)(item.trim()));

export const throttleRate = byteRate('default', 0);
