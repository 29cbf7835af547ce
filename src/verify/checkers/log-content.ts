/** Checks of what a partition holds, and of the order in which it was written and read. */
import { isDeepStrictEqual } from 'node:util';
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import type { ObservedLog, Sighting } from './observed-log.ts';

export function* checkSightings(log: ObservedLog): Iterable<Anomaly> {
  for (const { offset, value, keyed, by } of log.sightings) {
    const where = `Offset ${offset} of ${log.name} holds ${value}`;
    const atOffset = log.byOffset.get(offset);
    if (atOffset && atOffset.value !== value) {
      yield anomaly('conflicting-values', `${where} and ${atOffset.value}.`, atOffset.by, by);
    }
    const ofValue = log.byValue.get(value);
    const writer = log.writers.get(value);
    if (ofValue && ofValue.offset !== offset) {
      yield anomaly('duplicate', `${where}, as does ${ofValue.offset}.`, writer, ofValue.by, by);
    }
    if (!writer) yield anomaly('unwritten-value', `${where}, which nobody wrote there.`, by);
    else if (writer.outcome === 'failed') {
      yield anomaly('failed-write-read', `${where}, whose write surely failed.`, writer, by);
    } else if (!isDeepStrictEqual(keyed, writer.keyed?.[writer.values.indexOf(value)])) {
      yield anomaly('altered-record', `${where}, with another key or timestamp.`, writer, by);
    }
  }
}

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
    const where = `${first.value} is at offset ${first.offset} of ${log.name}`;
    if ((append.expectedOffset ?? baseOffset) !== baseOffset) {
      yield anomaly('condition-ignored', `${where}, not where expected.`, append, first.by);
    }
    if ((append.offset ?? baseOffset) !== baseOffset) {
      yield anomaly('duplicate', `${where}, but was acknowledged at another.`, append, first.by);
    }
  }
}

export function* checkDurability(log: ObservedLog): Iterable<Anomaly> {
  for (const finalRead of log.finalReads) {
    const { from = 0, records = [] } = finalRead;
    const kept = new Set(records.map(([, value]) => value));
    for (const sighting of log.byValue.values()) {
      const { offset, value, by } = sighting;
      if (kept.has(value) || offset < from || log.mayBeCompacted(sighting)) continue;
      const explanation = `${value} was committed at offset ${offset} of ${log.name}, and is gone.`;
      yield anomaly('lost-write', explanation, by, finalRead);
    }
  }
}

/** Replicas are cleaned each in its own time, so only what must stay is compared. */
export function* checkReplicas(log: ObservedLog): Iterable<Anomaly> {
  const start = Math.max(...log.finalReads.map(({ from = 0 }) => from));
  const lasting = ({ records = [] }: Operation<'final-read'>) =>
    JSON.stringify(records.filter(([offset]) => offset >= start && log.mustHold(offset)));
  const [first, ...others] = log.finalReads;
  for (const other of others) {
    if (!first || lasting(other) === lasting(first)) continue;
    const explanation = `Nodes ${first.node} and ${other.node} hold different records of ${log.name}.`;
    yield anomaly('replicas-differ', explanation, first, other);
  }
}

export function* checkProducerOrder(log: ObservedLog): Iterable<Anomaly> {
  const latest = new Map<string, { append: Operation; seen: Sighting }>();
  for (const append of log.appends) {
    const seen = log.landing(append);
    if (append.producer === undefined || !seen) continue;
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
      const moved = `${read.client} was due offset ${next} of ${log.name}, and got ${offset}.`;
      if (offset < next) yield anomaly('reader-went-back', moved, read);
      while (next < offset && !log.mustHold(next)) next++;
      if (next < offset) yield anomaly('reader-skipped', moved, read, log.byOffset.get(next)?.by);
      next = offset + 1;
    }
  }
}
