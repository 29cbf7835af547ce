/** Whether a target's log still continues into its source's. */
import { cancelled } from '../client/cancellation.ts';
import type { Client, Isolation } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import type { StoredRecord } from '../model/records.ts';

/** A topic on one cluster. The id keeps a namesake from being taken for it. */
export interface TopicEnd {
  readonly client: Client;
  readonly name: string;
  readonly id: string;
}

export interface Seam {
  readonly source: TopicEnd;
  readonly target: TopicEnd;
  readonly partition: number;
  /** Where the target ends. */
  readonly offset: number;
}

/** A stray write, or a source that has used offsets again, shows at the target's very end. */
const COMPARED_OFFSETS = 16;

export const diverged = (why: string): KeelsonError =>
  new KeelsonError(
    'POLICY_VIOLATION',
    `The two logs differ: ${why}. Delete the target’s topic to mirror it anew.`,
  );

/** Throws if the records just before the seam differ, by more than retention or compaction explains. */
export async function checkSeam(seam: Seam, signal: AbortSignal): Promise<void> {
  const { source, target, partition, offset } = seam;
  if (offset === 0) return;
  const find = ({ client, name }: TopicEnd, at: 'start' | 'end') =>
    client.findOffset(name, partition, at, { isolation: 'read_uncommitted', signal });
  const [sourceEnd, ...starts] = await Promise.all([
    find(source, 'end'),
    find(source, 'start'),
    find(target, 'start'),
  ]);
  if (sourceEnd < offset) throw diverged(`the target goes on past the source’s end, to ${offset}`);
  const from = Math.max(offset - COMPARED_OFFSETS, ...starts);
  if (from >= offset) return;

  const read = async ({ client, name, id: topicId }: TopicEnd, isolation: Isolation) => {
    const range = { from, until: offset, topicId, isolation, signal };
    const all = [];
    for await (const records of client.read(name, partition, range)) all.push(...records);
    return all;
  };
  const [originals, copies] = await Promise.all([
    read(source, 'read_committed'),
    read(target, 'read_uncommitted'),
  ]);
  // A read that is cancelled ends with no error, and what it lacks then proves nothing.
  if (signal.aborted) throw KeelsonError.from(cancelled);
  for (const original of originals) {
    const copy = copies.find((each) => each.offset === original.offset);
    if (copy && !isSame(original, copy))
      throw diverged(`they have different records at offset ${original.offset}`);
  }
  // Compaction leaves the last record, unless that is a tombstone, which outlasts what it deletes.
  const last = originals.at(-1);
  if (last?.value && last.offset > (copies.at(-1)?.offset ?? -1))
    throw diverged(`the target lacks the record at offset ${last.offset}`);
}

const isSameBytes = (one: Buffer | null, other: Buffer | null) =>
  one && other ? one.equals(other) : one === other;

const isSame = (one: StoredRecord, other: StoredRecord) =>
  one.timestampMs === other.timestampMs &&
  isSameBytes(one.key, other.key) &&
  isSameBytes(one.value, other.value);
