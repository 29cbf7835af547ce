import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { cancelled } from './cancellation.ts';
import type { Client } from './client.ts';
import type { TopicPartition } from './inputs.ts';
import type { ProducerRecord } from './producer-options.ts';
import { json, text } from './serialization.ts';

/** What a processor remembers for one input partition. Values are kept as JSON, so each is a copy. */
export interface KeyedState<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): void;
  delete(key: string): void;
}

/**
 * Lives in memory, and in the changelog partition that has the input partition's number, under
 * `TOPIC/KEY`. Changes count only once their transaction has committed.
 */
export class PartitionState<Value> implements KeyedState<Value> {
  readonly #changelog: TopicPartition;
  readonly #prefix: string;
  readonly #committed = new Map<string, string>();
  readonly #changes = new Map<string, string | null>();

  constructor(changelog: string, { topic, partition }: TopicPartition) {
    this.#changelog = { topic: changelog, partition };
    this.#prefix = `${topic}/`;
  }

  get(key: string): Value | undefined {
    const stored = this.#changes.has(checked(key))
      ? this.#changes.get(key)
      : this.#committed.get(key);
    return typeof stored === 'string' ? (JSON.parse(stored) as Value) : undefined;
  }

  set(key: string, value: Value): void {
    this.#changes.set(checked(key), json().serialize(value, this.#changelog.topic) as string);
  }

  delete(key: string): void {
    this.#changes.set(checked(key), null);
  }

  *changelogRecords(): Generator<ProducerRecord> {
    for (const [key, value] of this.#changes)
      yield { ...this.#changelog, key: this.#prefix + key, value };
  }

  commit(): void {
    for (const [key, value] of this.#changes) this.#apply(key, value);
    this.#changes.clear();
  }

  abort(): void {
    this.#changes.clear();
  }

  /**
   * Reads to the high watermark, not to the last stable offset. A predecessor's transaction may be
   * open, or committed with its marker still on the way, and committed changes may lie behind it.
   */
  async restore(
    client: Client,
    signal: AbortSignal | undefined,
    onProgress: () => void,
  ): Promise<void> {
    const { topic, partition } = this.#changelog;
    const until = await client.findOffset(topic, partition, 'end', {
      isolation: 'read_uncommitted',
      signal,
    });
    const reader = client.read(topic, partition, { until, signal });
    for await (const records of reader) {
      for (const { key, value } of records) {
        const name = text.deserialize(key!, topic);
        if (name.startsWith(this.#prefix))
          this.#apply(name.slice(this.#prefix.length), value && text.deserialize(value, topic));
      }
      onProgress();
    }
    // A reader that is interrupted ends without an error.
    if ((reader.nextOffset ?? -1) < until) throw KeelsonError.from(cancelled);
  }

  #apply(key: string, value: string | null): void {
    if (value === null) this.#committed.delete(key);
    else this.#committed.set(key, value);
  }
}

/** Any other key would come back from the changelog as a different one. */
function checked(key: string): string {
  if (typeof key === 'string' && !/\p{Surrogate}/u.test(key)) return key;
  throw new KeelsonError(
    'INVALID_REQUEST',
    `A state key must be well-formed text, not ${quote(String(key))}.`,
  );
}

/** Creates or grows the changelog, so that it has this many partitions. */
export async function prepareChangelog(
  client: Client,
  topic: string,
  partitionCount: number,
): Promise<void> {
  const unless = (code: string) => (error: KeelsonError) => {
    if (error.code !== code) throw error;
  };
  const settings = { 'cleanup.policy': 'compact', 'segment.bytes': 64 * 1024 * 1024 };
  const describe = () => client.describeTopic(topic, { copies: false });
  // One that an operator has made will do for a job that may not create topics.
  const found = await describe().catch(async (error: KeelsonError) => {
    if (error.code !== 'UNKNOWN_TOPIC') throw error;
    await client
      .createTopic(topic, { partitions: partitionCount, settings })
      .catch(unless('TOPIC_EXISTS'));
    return describe();
  });
  if (found.settings.find(({ name }) => name === 'cleanup.policy')?.value !== 'compact') {
    const message = `The changelog ${quote(topic)} needs cleanup.policy=compact, or retention would delete state.`;
    throw new KeelsonError('POLICY_VIOLATION', message);
  }
  if (found.partitions.length >= partitionCount) return;
  await client.addPartitions(topic, partitionCount).catch(unless('INVALID_PARTITIONS'));
}
