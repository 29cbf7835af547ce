/** Checks that trims, retention and compaction removed only what they might, and for good. */
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import type { ObservedLog } from './observed-log.ts';
import { findDrops } from './rising.ts';

type StartSighting = Operation<'start-offset' | 'trim' | 'final-read'>;

const startOf = (operation: StartSighting) =>
  operation.type === 'final-read' ? (operation.from ?? 0) : operation.offset;

export function* checkStart(log: ObservedLog): Iterable<Anomaly> {
  const sightings = ofType(log.operations, 'start-offset', 'trim', 'final-read');
  const floorOf = (one: StartSighting) =>
    one.type === 'trim' ? Math.max(one.before, one.offset ?? 0) : startOf(one);
  for (const [higher, lower] of findDrops(sightings, floorOf, () => true)) {
    const explanation = `${log.name} began at ${floorOf(higher)}, and later at ${floorOf(lower)}.`;
    yield anomaly('start-went-back', explanation, higher, lower);
  }
  let justified = 0;
  for (const sighting of sightings) {
    const start = sighting.outcome === 'ok' ? (startOf(sighting) ?? 0) : 0;
    if (start <= justified) continue;
    if (mayStartAt(log, start, sighting)) justified = start;
    else {
      const explanation = `No trim or retention limit lets ${log.name} begin at ${start}.`;
      yield anomaly('start-too-high', explanation, sighting, log.byOffset.get(start - 1)?.by);
    }
  }
}

function mayStartAt(log: ObservedLog, start: number, sighting: StartSighting): boolean {
  const { completed = Infinity, completedMs = Infinity } = sighting;
  const possible = (one: Operation) => one.outcome !== 'failed' && one.invoked < completed;
  if (ofType(log.operations, 'trim').some((trim) => possible(trim) && trim.before >= start)) {
    return true;
  }
  const { retentionMs, retentionBytes } = log.cleaning ?? {};
  if (retentionMs !== undefined) {
    // A record's timestamp is no earlier than its write began, rounded down.
    const last = log.byOffset.get(start - 1);
    const writer = last && !log.mayBeCompacted(last) ? log.writers.get(last.value) : undefined;
    if (!writer || Math.floor(writer.invokedMs) + retentionMs <= completedMs) return true;
  }
  const kept = log.appends.filter(
    (append) =>
      possible(append) && (log.landing(append)?.offset ?? start) + append.values.length > start,
  );
  return kept.reduce((sum, { bytes = 0 }) => sum + bytes, 0) >= (retentionBytes ?? Infinity);
}

/** A replica that has let go of a tombstone must hold no earlier value of its key. */
export function* checkDeletions(log: ObservedLog): Iterable<Anomaly> {
  for (const read of log.finalReads) {
    const { records = [], invokedMs, completedMs = invokedMs } = read;
    // A reader that is slower than this may meet a value, and then miss its tombstone.
    if (completedMs - invokedMs >= (log.cleaning?.tombstoneMs ?? 0)) continue;
    for (const [key, offset] of new Map(records.map(([at, , keyed]) => [keyed?.key, at]))) {
      const latest = key === undefined ? undefined : log.latestOfKey.get(key);
      if (!latest || latest.offset <= offset) continue;
      const isDeleted = log.byOffset.get(offset)?.keyed?.isTombstone;
      if (isDeleted) continue;
      const explanation = `Node ${read.node} ends key ${key} of ${log.name} at offset ${offset}, though ${latest.offset} replaced it.`;
      yield anomaly('key-resurrected', explanation, latest.by, read);
    }
  }
}
