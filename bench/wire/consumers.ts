/** A way to read whole batches, alone or in a group, at the least cost to the reader. */
import type { Topic } from '../topic.ts';

export interface ReadListener {
  /** A partition's batches come in order. */
  batch(partition: number, batch: Buffer): void;
  failed(error: Error): void;
}

export interface MemberListener extends ReadListener {
  /** Only a lone member may. A `Consume` stream reads whether it is wanted or not. */
  readonly wantsRecords: boolean;
  /** All that the member now holds. It has let go of the rest. */
  assigned(partitions: readonly number[]): void;
}

/** Each gives the function that stops it. */
export interface Consumers {
  /** Every partition from its start, over one connection to each leader. */
  read(topic: Topic, listener: ReadListener): () => void;
  /** A member of the group with the topic's name, on its own connections, with the `uniform` assignor. */
  join(topic: Topic, listener: MemberListener): () => void;
}

/** What Kafka's consumer asks for by default. */
export const RESPONSE_BYTES = 50 * 1024 * 1024;
