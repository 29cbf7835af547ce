import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Isolation, TopicDescription } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import type { StoredRecord } from '../model/records.ts';
import type { ClientFlags } from './declare.ts';
import type { Position, ReadPosition } from './flag-values.ts';
import { counted, remark } from './output.ts';

const NEW_PARTITION_CHECK_MS = 5000;

export interface ReadFlags extends ClientFlags {
  readonly partition?: number;
  readonly from: ReadPosition;
  readonly until?: Position;
  readonly isolation?: Isolation;
}

export interface Span {
  readonly partition: number;
  readonly from: number;
  readonly until: number;
}

/** No more of that partition is handed over until it resolves. */
type TakeRecords = (records: readonly StoredRecord[], partition: number) => Promise<void> | void;

export function choosePartitions(topic: TopicDescription, only: number | undefined): number[] {
  const count = topic.partitions.length;
  if (only === undefined) return topic.partitions.map(({ partition }) => partition);
  if (only < count) return [only];
  throw new KeelsonError(
    'UNKNOWN_PARTITION',
    `Topic ${topic.name} has no partition ${only}: its last is ${count - 1}.`,
  );
}

async function findPartitions(client: Client, topic: string, flags: ReadFlags): Promise<number[]> {
  return choosePartitions(await client.describeTopic(topic, { copies: false }), flags.partition);
}

/** Any other position can be left to the node. */
async function resolveLast(
  client: Client,
  topic: string,
  partition: number,
  { from, isolation }: ReadFlags,
): Promise<Position> {
  if (typeof from !== 'object' || from instanceof Date) return from;
  const find = (at: 'start' | 'end') => client.findOffset(topic, partition, at, { isolation });
  const [start, end] = await Promise.all([find('start'), find('end')]);
  return Math.max(start, end - from.last);
}

/** What the flags choose of each partition, up to where it can be read now. */
export async function findSpans(client: Client, topic: string, flags: ReadFlags): Promise<Span[]> {
  let blockedCount = 0;
  const findSpan = async (partition: number) => {
    const find = async (at: Position, isolation = flags.isolation) =>
      typeof at === 'number' ? at : client.findOffset(topic, partition, at, { isolation });
    const [from, highWatermark] = await Promise.all([
      resolveLast(client, topic, partition, flags).then(find),
      find('end', 'read_uncommitted'),
    ]);
    if (from > highWatermark) {
      throw new KeelsonError(
        'OFFSET_OUT_OF_RANGE',
        `Offset ${from} is out of range: partition ${partition} of ${topic} ends at ${highWatermark}.`,
      );
    }
    const end = await find('end');
    const until =
      flags.until === undefined ? Infinity : await find(flags.until, 'read_uncommitted');
    if (end < Math.min(until, highWatermark)) blockedCount++;
    return { partition, from, until: Math.max(from, Math.min(end, until)) };
  };
  const spans = await Promise.all((await findPartitions(client, topic, flags)).map(findSpan));
  if (blockedCount > 0) {
    const where = counted(blockedCount, 'partition');
    remark(
      `An open transaction holds back records in ${where}: see "keelson txn list --blocking ${topic}".`,
    );
  }
  return spans;
}

/** Reads the partitions of a topic that the flags choose. */
export class TopicReader {
  /** How many offsets `readToEnd` has to pass, once it knows. */
  backlog = 0;
  readonly #client: Client;
  readonly #topic: string;
  readonly #flags: ReadFlags;
  readonly #take: TakeRecords;
  readonly #stop = new AbortController();

  constructor(client: Client, topic: string, flags: ReadFlags, take: TakeRecords) {
    this.#client = client;
    this.#topic = topic;
    this.#flags = flags;
    this.#take = take;
    setMaxListeners(0, this.#stop.signal);
  }

  /** Makes the read resolve early. */
  stop(): void {
    this.#stop.abort();
  }

  /** One partition after another, each up to where it ends now. */
  async readToEnd(): Promise<void> {
    const spans = await findSpans(this.#client, this.#topic, this.#flags);
    this.backlog = spans.reduce((sum, { from, until }) => sum + until - from, 0);
    for (const { partition, from, until } of spans) {
      if (from < until) await this.#read(partition, from, until);
    }
  }

  /** All partitions at once, and those added later, until it is stopped or one fails. */
  async follow(): Promise<void> {
    const { signal } = this.#stop;
    const following = new Set<number>();
    let failure: unknown;
    for (let from = this.#flags.from; !signal.aborted; from = 'start') {
      for (const partition of await findPartitions(this.#client, this.#topic, this.#flags)) {
        if (following.has(partition)) continue;
        following.add(partition);
        this.#read(partition, from).catch((error: unknown) => {
          failure ??= error;
          this.stop();
        });
      }
      await sleep(NEW_PARTITION_CHECK_MS, undefined, { signal }).catch(() => {});
    }
    if (failure) throw failure;
  }

  async #read(partition: number, start: ReadPosition, until?: number): Promise<void> {
    const { signal } = this.#stop;
    if (signal.aborted) return;
    const from = await resolveLast(this.#client, this.#topic, partition, {
      ...this.#flags,
      from: start,
    });
    for await (const records of this.#client.read(this.#topic, partition, {
      from,
      until,
      signal,
      isolation: this.#flags.isolation,
    })) {
      if (!signal.aborted) await this.#take(records, partition);
    }
  }
}
