/** Checks of what a partition holds, and of the order in which it was written and read. */
import { ofType, type Keyed, type Operation, type SeenRecord } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { isPromised, type ObservedLog, type Sighting } from './observed-log.ts';

export function* checkSightings(log: ObservedLog): Iterable<Anomaly> {
  for (const { offset, value, keyed, by } of log.sightings) {
    const where = () => `Offset ${offset} of ${log.name} holds ${value}`;
    const atOffset = log.byOffset.get(offset)!;
    if (atOffset.value !== value) {
      yield anomaly('conflicting-values', `${where()} and ${atOffset.value}.`, atOffset.by, by);
    } else if (atOffset.by !== by && !keyed && !atOffset.keyed) continue;
    const ofValue = log.byValue.get(value)!;
    const writer = log.writers.get(value);
    if (ofValue.offset !== offset) {
      yield anomaly('duplicate', `${where()}, as does ${ofValue.offset}.`, writer, ofValue.by, by);
    }
    if (!writer) yield anomaly('unwritten-value', `${where()}, which nobody wrote there.`, by);
    else if (writer.outcome === 'failed') {
      yield anomaly('failed-write-read', `${where()}, whose write surely failed.`, writer, by);
    } else if (!isSame(keyed, writer.keyed?.[writer.values.indexOf(value)])) {
      yield anomaly('altered-record', `${where()}, with another key or timestamp.`, writer, by);
    }
  }
}

const isSame = (left?: Keyed, right?: Keyed) =>
  left?.key === right?.key &&
  left?.isTombstone === right?.isTombstone &&
  left?.timestampMs === right?.timestampMs;

export function* checkAppends(log: ObservedLog): Iterable<Anomaly> {
  for (const append of log.appends) {
    const seen = append.values.map((value) => log.byValue.get(value));
    const first = seen.find((one) => one !== undefined);
    if (!first) continue;
    const baseOffset = first.offset - seen.indexOf(first);
    const apart = seen.find((one, index) => one && one.offset !== baseOffset + index);
    const isMissing = (index: number) =>
      !seen[index] &&
      log.finalReads.some(({ from = 0 }) => from <= Math.max(0, baseOffset + index)) &&
      !log.mayBeCompacted({ offset: baseOffset + index, keyed: append.keyed?.[index] });
    if (apart || seen.some((_, index) => isMissing(index))) {
      const explanation = `The values of one batch are not side by side in ${log.name}.`;
      yield anomaly('torn-batch', explanation, append, first.by, apart?.by);
    }
    const where = () => `${first.value} is at offset ${first.offset} of ${log.name}`;
    if ((append.expectedOffset ?? baseOffset) !== baseOffset) {
      yield anomaly('condition-ignored', `${where()}, not where expected.`, append, first.by);
    }
    if ((append.offset ?? baseOffset) !== baseOffset) {
      yield anomaly('duplicate', `${where()}, but was acknowledged at another.`, append, first.by);
    }
  }
}

/** What must last, though its acknowledgement put it at no offset for good, and nobody has read it. */
function* unplacedPromises(log: ObservedLog): Iterable<Sighting> {
  for (const by of log.appends) {
    if (!isPromised(by) || by.transaction !== undefined) continue;
    for (const [index, value] of by.values.entries()) {
      if (log.byValue.has(value)) continue;
      const offset = by.offset === undefined ? 0 : by.offset + index;
      yield { offset, value, keyed: by.keyed?.[index], by };
    }
  }
}

export function* checkDurability(log: ObservedLog): Iterable<Anomaly> {
  const lost = new Set<string>();
  for (const finalRead of log.finalReads) {
    const { from = 0, records = [] } = finalRead;
    const kept = new Set(records.map(([, value]) => value));
    for (const promises of [log.byValue.values(), unplacedPromises(log)]) {
      for (const sighting of promises) {
        const { offset, value, by } = sighting;
        if (kept.has(value) || offset < from || !log.mustStay(sighting)) continue;
        if (lost.has(value)) continue;
        lost.add(value);
        const how = by.type === 'append' ? 'acknowledged' : 'read';
        const isPlaced = by.type !== 'append' || by.offset !== undefined;
        const where = isPlaced ? `at offset ${offset} of` : 'for';
        const explanation = `${value} was ${how} ${where} ${log.name}, and is gone.`;
        yield anomaly('lost-write', explanation, by, finalRead);
      }
    }
  }
}

/** Replicas are cleaned each in its own time, so only what must stay is compared. */
export function* checkReplicas(log: ObservedLog): Iterable<Anomaly> {
  const [first, ...others] = log.finalReads;
  if (!first || others.length === 0) return;
  const start = Math.max(...log.finalReads.map(({ from = 0 }) => from));
  const lasting = ({ records = [] }: Operation<'final-read'>) =>
    records.filter(([offset]) => offset >= start && log.mustHold(offset));
  const nameOf = ({ node, client }: Operation<'final-read'>) =>
    node === undefined ? client : `node ${node}`;
  const expected = lasting(first);
  for (const other of others) {
    const found = lasting(other);
    const agrees = ([offset, value, keyed]: SeenRecord, index: number) =>
      offset === found[index]![0] && value === found[index]![1] && isSame(keyed, found[index]![2]);
    if (found.length === expected.length && expected.every(agrees)) continue;
    const explanation = `${log.name} has other records for ${nameOf(first)} than for ${nameOf(other)}.`;
    yield anomaly('replicas-differ', explanation, first, other);
  }
}

export function* checkProducerOrder(log: ObservedLog): Iterable<Anomaly> {
  const latest = new Map<string, { append: Operation; seen: Sighting }>();
  for (const append of log.appends) {
    if (append.producer === undefined) continue;
    const seen = log.landing(append);
    if (!seen) continue;
    const before = latest.get(append.producer);
    latest.set(append.producer, { append, seen });
    if (!before || before.seen.offset < seen.offset) continue;
    const explanation = `${append.producer} wrote ${before.seen.value} and then ${seen.value}, but ${log.name} has them the other way round.`;
    yield anomaly('producer-order', explanation, before.append, append, before.seen.by, seen.by);
  }
}

/** A gap in offsets is legal, unless someone saw a record in it that had to stay. */
export function* checkReaders(log: ObservedLog): Iterable<Anomaly> {
  for (const read of ofType(log.operations, 'read', 'final-read', 'consume')) {
    let next = read.from ?? 0;
    for (const [offset] of read.records ?? []) {
      const owed = offset > next ? log.nextOwed(next) : undefined;
      if (offset < next || (owed && owed.offset < offset)) {
        const moved = `${read.client} was due offset ${next} of ${log.name}, and got ${offset}.`;
        yield anomaly(owed ? 'reader-skipped' : 'reader-went-back', moved, read, owed?.by);
      }
      next = offset + 1;
    }
  }
}
