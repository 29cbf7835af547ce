import type { Admin, Cluster, Consumer, Producer } from 'kafkajs';
import { KeelsonError } from '../../../model/errors.ts';
import type { QueueClient, QueueRecord, QueueSend } from '../../workloads/queue-client.ts';
import type { Target } from '../../workloads/records.ts';
import {
  guarded,
  openConsumer,
  QUICK_RETRIES,
  REQUEST_TIMEOUT_MS,
  type Connection,
} from './connection.ts';
import { fetchFrom, type Position } from './fetcher.ts';

const TRANSACTION_TIMEOUT_MS = 10_000;
/** The least that Kafka allows by default. */
const SESSION_MS = 6000;

const ignore = () => {};

/** A member of a group. KafkaJS joins, assigns and heartbeats, with all of its partitions paused. */
interface Membership {
  readonly group: string;
  readonly consumer: Consumer;
  /** By topic: what the last rebalance gave it, until a poll takes that up. */
  granted?: Readonly<Record<string, readonly number[]>> | undefined;
  crash?: Error;
}

export class KafkaQueueClient implements QueueClient {
  readonly #connection: Connection;
  readonly #acks: number;
  readonly #producer: Producer;
  readonly #cluster: Cluster;
  readonly #admin: Admin;
  readonly #open: Set<KafkaQueueClient>;
  readonly #leavings: Promise<void>[] = [];
  #positions: Position[] = [];
  #membership: Membership | undefined;

  /** It is in `open` until it is closed. */
  constructor(
    connection: Connection,
    acks: 'all' | 'leader',
    transactionalId: string | undefined,
    open: Set<KafkaQueueClient>,
  ) {
    const { kafka, library } = connection;
    const isPlain = transactionalId === undefined;
    this.#connection = connection;
    this.#open = open.add(this);
    this.#acks = isPlain && acks === 'leader' ? 1 : -1;
    this.#producer = kafka.producer({
      allowAutoTopicCreation: false,
      createPartitioner: library.Partitioners.DefaultPartitioner,
      // A plain producer's retry could write a value twice, through no fault of the broker.
      ...(isPlain
        ? { retry: { retries: 0 } }
        : { retry: QUICK_RETRIES, transactionalId, idempotent: true, maxInFlightRequests: 1 }),
      transactionTimeout: TRANSACTION_TIMEOUT_MS,
    });
    ({ cluster: this.#cluster } = openConsumer(connection, { groupId: 'never-joined' }));
    this.#admin = kafka.admin();
  }

  /** With a transactional id, this fences the producers before it. */
  async connect(isTransactional: boolean): Promise<void> {
    await guarded(Promise.all([this.#producer.connect(), this.#cluster.connect()]));
    if (isTransactional) await this.transact(() => Promise.resolve());
  }

  readonly send: QueueSend = (target, value) => this.#sendBy(this.#producer, target, value);

  async transact(body: (send: QueueSend) => Promise<void>): Promise<void> {
    const transaction = await guarded(this.#producer.transaction(), 'failed');
    try {
      await body((target, value) => this.#sendBy(transaction, target, value));
    } catch (error) {
      await guarded(transaction.abort()).catch(ignore);
      // Whatever became of a send, no commit was asked for.
      throw error instanceof KeelsonError ? new KeelsonError(error.code, error.message) : error;
    }
    await guarded(transaction.commit());
  }

  assign(positions: readonly { target: Target; offset: number }[]): Promise<void> {
    this.#leave();
    this.#positions = positions.map(({ target: { topic, partition }, offset }) => ({
      topic,
      partition,
      offset,
    }));
    return Promise.resolve();
  }

  async subscribe(group: string, topics: readonly string[]): Promise<void> {
    this.#leave();
    const { consumer } = openConsumer(this.#connection, {
      groupId: group,
      sessionTimeout: SESSION_MS,
      rebalanceTimeout: SESSION_MS,
      heartbeatInterval: 300,
      maxWaitTimeInMs: 100,
    });
    const membership: Membership = (this.#membership = { group, consumer });
    consumer.on(consumer.events.CRASH, ({ payload }) => (membership.crash = payload.error));
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      consumer.pause(topics.map((topic) => ({ topic })));
      membership.granted = payload.memberAssignment;
    });
    const join = async () => {
      await Promise.all([consumer.connect(), this.#admin.connect()]);
      await consumer.subscribe({ topics: [...topics], fromBeginning: true });
      if (this.#membership === membership) await consumer.run({ autoCommit: false });
      if (membership.crash) throw membership.crash;
    };
    await guarded(join());
  }

  poll(): Promise<QueueRecord[]> {
    return guarded(this.#poll());
  }

  async close(): Promise<void> {
    this.#leave();
    const ends = [this.#producer, this.#cluster, this.#admin].map((part) => part.disconnect());
    await guarded(Promise.allSettled([...ends, ...this.#leavings])).catch(ignore);
    this.#open.delete(this);
  }

  async #sendBy(sender: Pick<Producer, 'send'>, { topic, partition }: Target, value: string) {
    const messages = [{ partition, value }];
    const request = { topic, messages, acks: this.#acks, timeout: REQUEST_TIMEOUT_MS / 2 };
    const [result] = await guarded(sender.send(request));
    if (!result) throw new KeelsonError('UNAVAILABLE', 'KafkaJS gave no result.', 'unknown');
    // KafkaJS takes DUPLICATE_SEQUENCE_NUMBER for success, and that has no offset.
    return Number(result.baseOffset) >= 0 ? Number(result.baseOffset) : undefined;
  }

  async #poll(): Promise<QueueRecord[]> {
    const membership = this.#membership;
    if (membership?.crash) throw membership.crash;
    if (membership?.granted) await this.#takeGrant(membership, membership.granted);
    if (this.#positions.length === 0) return [];
    const records = await fetchFrom(this.#cluster, this.#positions);
    if (membership && records.length > 0) {
      const offsets = this.#positions.map(({ offset, ...place }) => ({
        ...place,
        offset: String(offset),
      }));
      // A commit that is refused only makes the next owner read these records again.
      membership.consumer.commitOffsets(offsets).catch(ignore);
    }
    return records;
  }

  /** It keeps its place in the partitions that it had already. */
  async #takeGrant(membership: Membership, granted: NonNullable<Membership['granted']>) {
    membership.granted = undefined;
    const topics = Object.keys(granted);
    const committed =
      topics.length > 0
        ? await this.#admin.fetchOffsets({ groupId: membership.group, topics })
        : [];
    this.#positions = committed.flatMap(({ topic, partitions }) =>
      partitions
        .filter(({ partition }) => granted[topic]?.includes(partition))
        .map(({ partition, offset }) => {
          const kept = this.#positions.find(
            (one) => one.topic === topic && one.partition === partition,
          );
          return kept ?? { topic, partition, offset: Math.max(0, Number(offset)) };
        }),
    );
  }

  #leave(): void {
    if (this.#membership) this.#leavings.push(this.#membership.consumer.disconnect().catch(ignore));
    this.#membership = undefined;
    this.#positions = [];
  }
}
