/** How a node reports damage, and that it waits for the replica that has a good copy. */
const DAMAGE_REPORTS = [
  'segment.damaged',
  'journal.damaged',
  'checkpoint.lost',
  'identity.lost',
  'election.lost',
  'state.lost',
  'metadata.discarded',
  'repair.no-good-copy',
  'partition.halted',
];

/** No fault but damage to its files is one that a node should find alarming. */
export const isUnexcusedError = (
  { level, event }: { readonly level: string; readonly event: string },
  areFilesDamaged: boolean,
): boolean => level === 'error' && !(areFilesDamaged && DAMAGE_REPORTS.includes(event));
