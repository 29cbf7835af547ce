/** Checks that trims, retention and compaction removed only what they might, and for good. */
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import type { ObservedLog, Sighting } from './observed-log.ts';
import { endOf, findDrops } from './rising.ts';
import { highestBefore } from './sorted.ts';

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
  const raised = sightings.filter((one) => one.outcome === 'ok' && startOf(one));
  if (raised.length === 0) return;
  const trims = ofType(log.operations, 'trim').filter(({ outcome }) => outcome !== 'failed');
  const trimBefore = highestBefore(
    trims,
    ({ invoked }) => invoked,
    ({ before }) => before,
  );
  const bytesFrom = keptBytes(log);
  let justified = 0;
  for (const sighting of raised.sort((left, right) => endOf(left) - endOf(right))) {
    const start = startOf(sighting)!;
    if (start <= justified) continue;
    justified = start;
    const retentionMs = log.cleaning?.retentionMs;
    const last = log.lastOwed(start);
    // A record that nobody saw may have been of any age, so it is the last known one that counts.
    const cut = retentionMs === undefined ? start : (last?.offset ?? -1) + 1;
    if ((trimBefore(endOf(sighting))?.before ?? 0) >= cut) continue;
    if (mayHaveExpired(log, last, sighting)) continue;
    if (bytesFrom(cut, endOf(sighting)) >= (log.cleaning?.retentionBytes ?? Infinity)) continue;
    const explanation = `No trim or retention limit lets ${log.name} begin at ${start}.`;
    yield anomaly('start-too-high', explanation, sighting, last?.by);
  }
}

function mayHaveExpired(log: ObservedLog, last: Sighting | undefined, sighting: Operation) {
  const { completedMs = Infinity } = sighting;
  const retentionMs = log.cleaning?.retentionMs;
  if (retentionMs === undefined) return false;
  // A record's timestamp is no earlier than its write began, rounded down.
  const writer = last && log.writers.get(last.value);
  return !writer || Math.floor(writer.invokedMs) + retentionMs <= completedMs;
}

/** The most that a log can hold past a start, at a point in the history. Neither may go back. */
function keptBytes(log: ObservedLog): (start: number, at: number) => number {
  const batches = log.appends
    .filter(({ outcome }) => outcome !== 'failed')
    .map((append) => ({
      invoked: append.invoked,
      bytes: append.bytes ?? 0,
      end: (log.landing(append)?.offset ?? Number.MAX_VALUE) + append.values.length,
    }));
  const byEnd = batches.toSorted((left, right) => left.end - right.end);
  const kept = new Set<(typeof batches)[number]>();
  let [begun, passed, bytes] = [0, 0, 0];
  return (start, at) => {
    for (; begun < batches.length && batches[begun]!.invoked < at; begun++) {
      if (batches[begun]!.end <= start) continue;
      kept.add(batches[begun]!);
      bytes += batches[begun]!.bytes;
    }
    for (; passed < byEnd.length && byEnd[passed]!.end <= start; passed++) {
      if (kept.delete(byEnd[passed]!)) bytes -= byEnd[passed]!.bytes;
    }
    return bytes;
  };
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
      const explanation = `${read.node === undefined ? 'A replica' : `Node ${read.node}`} ends key ${key} of ${log.name} at offset ${offset}, though ${latest.offset} replaced it.`;
      yield anomaly('key-resurrected', explanation, latest.by, read);
    }
  }
}
