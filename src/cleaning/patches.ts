/**
 * A replica that learnt its transactions from a compacted log has never heard of the aborted ones.
 * If a less compacted peer patched their records back in, it would take them for committed. So the
 * peer says what became of each transaction in the batches that it sends.
 */
import { baseOffsetOf, endOffsetOf, producerIdOf, recordCountOf } from '../model/batch-header.ts';
import { isMarker, isTransactional } from '../model/markers.ts';
import type { AbortedTransaction } from '../model/operations.ts';
import type { ProducerDescription } from '../model/transaction-operations.ts';
import { thinned } from './thinning.ts';

/** A replica, as far as it knows of transactions. */
interface Witness {
  readonly startOffset: number;
  readonly appliedOffset: number;
  readonly aborted: { among(batches: readonly Buffer[]): readonly AbortedTransaction[] };
  readonly producers: { describe(): readonly ProducerDescription[] };
}

/** Batches, by their base offsets. Of the others, a replica would serve every record. */
export interface Outcomes {
  readonly abortedOffsets: number[];
  readonly undecidedOffsets: number[];
}

const hasOutcome = (batch: Buffer) =>
  isTransactional(batch) && !isMarker(batch) && recordCountOf(batch) > 0;

export function outcomesOf(replica: Witness, batches: readonly Buffer[]): Outcomes {
  const outcomes: Outcomes = { abortedOffsets: [], undecidedOffsets: [] };
  const asked = batches.filter(hasOutcome);
  if (asked.length === 0) return outcomes;
  const open = replica.producers.describe().filter((one) => one.transactionStartOffset >= 0);
  const openFrom = new Map(open.map((one) => [one.id, one.transactionStartOffset]));
  for (const batch of asked) {
    const offset = baseOffsetOf(batch);
    if (replica.aborted.among([batch]).length > 0) outcomes.abortedOffsets.push(offset);
    else if (offset >= (openFrom.get(producerIdOf(batch)) ?? replica.appliedOffset))
      outcomes.undecidedOffsets.push(offset);
  }
  return outcomes;
}

/**
 * A peer's batches, as this replica can safely hold them. One that it would serve is emptied if the
 * peer knows that it was aborted, and ends the patch for now if the peer cannot tell yet.
 */
export function safeToPatch(replica: Witness, batches: readonly Buffer[], peer: Outcomes) {
  const own = outcomesOf(replica, batches);
  const withheld = new Set([...own.abortedOffsets, ...own.undecidedOffsets]);
  const aborted = new Set(peer.abortedOffsets);
  const undecided = new Set(peer.undecidedOffsets);
  const safe: Buffer[] = [];
  for (const batch of batches) {
    const offset = baseOffsetOf(batch);
    const wouldServe = !withheld.has(offset) && endOffsetOf(batch) > replica.startOffset;
    if (wouldServe && undecided.has(offset)) break;
    safe.push(wouldServe && aborted.has(offset) ? thinned(batch, [], -1) : batch);
  }
  return safe;
}
