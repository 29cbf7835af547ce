/** What the nodes' logs show, and no history can. */
import type { LogFields } from '../platform/ports.ts';
import { anomaly, type Anomaly } from './checkers/anomaly.ts';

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

export interface NodeEvent {
  /** The node that logged it. */
  readonly source: string;
  readonly event: string;
  readonly fields: LogFields;
}

export const ELECTED = 'quorum.elected';

/** No client can see two leaders of one epoch until they disagree, which they seldom live to do. */
export function* checkElections(events: Iterable<NodeEvent>): Iterable<Anomaly> {
  const winners = new Map<number, string>();
  for (const { source, event, fields } of events) {
    if (event !== ELECTED) continue;
    const epoch = Number(fields['epoch']);
    const rival = winners.get(epoch);
    if (rival) yield anomaly('two-leaders', `${rival} and ${source} both won epoch ${epoch}.`);
    winners.set(epoch, source);
  }
}
