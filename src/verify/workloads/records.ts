/** The records that workers write, and what the history keeps of those that they read. */
import type { Clock } from '../../platform/ports.ts';
import type { Keyed, SeenRecord } from '../history.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';

/** One partition of one life of a topic. */
export interface Target {
  readonly topic: string;
  readonly topicId: string;
  readonly partition: number;
  /** Set if it is compacted: how many keys its records contend for. With `Infinity`, none. */
  readonly keyCount?: number | undefined;
}

export const logOf = ({ topic, topicId, partition }: Target): string =>
  `${topic}.${topicId.slice(0, 6)}/${partition}`;

const PADDING = '.';
/** Covers a batch's header, a record's framing, and what a codec can add. */
const MAX_OVERHEAD_BYTES = 250;

/** A few records are larger than the smallest segments and journal files. */
export function newRecord(text: string, { keyCount }: Target, random: SeededRandom, clock: Clock) {
  const maxPaddingBytes = random.chance(0.01) ? 24_000 : random.pick([0, 50, 700]);
  const value = Buffer.from(text + PADDING.repeat(random.integer(0, maxPaddingBytes)));
  const keyed = keyCount ? drawKey(text, keyCount, random, clock) : undefined;
  const record = {
    key: keyed ? Buffer.from(keyed.key) : null,
    value: keyed?.isTombstone ? null : value,
    headers: keyed?.isTombstone ? [{ key: 'value', value: Buffer.from(text) }] : [],
    timestampMs: keyed?.timestampMs ?? clock.now(),
  };
  return { record, keyed, bytes: value.length + MAX_OVERHEAD_BYTES };
}

/** Low keys are hot and high ones cold. Half are never deleted, so nothing excuses their loss. */
function drawKey(text: string, keyCount: number, random: SeededRandom, clock: Clock): Keyed {
  const timestampMs = clock.now() + random.integer(0, 200);
  if (keyCount === Infinity) return { key: text, isTombstone: false, timestampMs };
  const index = Math.floor(keyCount * random.fraction() ** 2);
  return { key: `key-${index}`, isTombstone: index % 2 === 1 && random.chance(0.4), timestampMs };
}

export interface ReadRecord {
  readonly offset: number;
  readonly key?: Uint8Array | null;
  readonly value?: Uint8Array | null;
  readonly headers: readonly { readonly value?: Uint8Array | null }[];
  readonly timestampMs: number;
}

const textOf = (bytes?: Uint8Array | null) => Buffer.from(bytes ?? []).toString();

/** Padding that has been altered stays in the value, which is then one that nobody wrote. */
export function seenRecords(records: readonly ReadRecord[]): SeenRecord[] {
  return records.map(({ offset, key, value, headers, timestampMs }) => {
    const padded = textOf(value ?? headers[0]?.value);
    const text = /^([^.]*)\.*$/.exec(padded)?.[1] ?? padded;
    if (!key) return [offset, text];
    return [offset, text, { key: textOf(key), isTombstone: !value, timestampMs }];
  });
}
