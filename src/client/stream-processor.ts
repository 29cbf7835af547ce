import { KeelsonError } from '../model/errors.ts';
import { cancelled } from './cancellation.ts';
import type { Client } from './client.ts';
import { isLapse } from './consumer-errors.ts';
import type { ConsumerOptions, ConsumerRecord } from './consumer-options.ts';
import type { Consumer } from './consumer.ts';
import { keyOf } from './held-partition.ts';
import type { Bytes, TopicPartition } from './inputs.ts';
import { PartitionState, prepareChangelog, type KeyedState } from './keyed-state.ts';
import type { Nodes } from './nodes.ts';
import type { ProducerOptions, ProducerRecord } from './producer-options.ts';
import type { Producer } from './producer.ts';
import { serializeRecord } from './record-preparer.ts';
import type { Transaction } from './transaction.ts';

export interface ProcessContext<Key, Value, State> {
  /** Await it if one input has more output than memory holds. */
  readonly send: (record: ProducerRecord<Key, Value> & { readonly topic: string }) => Promise<void>;
  /** Of the record's partition. It needs a `changelog`. */
  readonly state: KeyedState<State>;
}

type Unsuited =
  | 'partitions'
  | 'autoCommit'
  | 'autoCommitIntervalMs'
  | 'isolation'
  | 'onAssigned'
  | 'onRevoked'
  | 'onLost';

export interface ProcessOptions<
  Key = Buffer,
  Value = Buffer,
  OutputKey = Bytes,
  OutputValue = Bytes,
  State = unknown,
>
  extends
    Omit<ConsumerOptions<Key, Value>, Unsuited>,
    Pick<ProducerOptions<OutputKey, OutputValue>, 'serializers' | 'compression'> {
  readonly group: string;
  /** The compacted topic that keeps the state. It is created if need be. */
  readonly changelog?: string | undefined;
  /** With one that outlives the process, a restart need not wait for the old transaction's timeout. */
  readonly transactionalId?: string | undefined;
  /** Readers wait this long for a worker that died in a transaction. The default is ten seconds. */
  readonly transactionTimeoutMs?: number | undefined;
  /** It may run again for a record after an abort. Only what it sends and stores counts once. */
  each(
    record: ConsumerRecord<Key, Value>,
    context: ProcessContext<OutputKey, OutputValue, State>,
  ): unknown;
}

const RETRY_DELAY_MS = 100;

/** With no records for this long, it commits past any markers, and aborted or skipped records. */
const IDLE_MS = 5000;

/** A job whose transactions keep timing out or losing their partitions would never get anywhere. */
const MAX_ABORTS_IN_A_ROW = 10;

/** A partition is unknown to the producer until it has looked again at a changelog that has grown. */
const mayPass = (error: KeelsonError): boolean =>
  error.outcome === 'failed' &&
  (error.retriable ||
    isLapse(error) ||
    ['TRANSACTION_ABORTED', 'UNKNOWN_PARTITION'].includes(error.code));

const refuseState = (): never => {
  throw new KeelsonError('INVALID_REQUEST', 'A processor that keeps state needs a changelog.');
};

const NO_STATE = { get: refuseState, set: refuseState, delete: refuseState };

/** A transaction for each poll, which holds its output, its changes of state and its offsets. */
export class StreamProcessor<Key, Value, OutputKey, OutputValue, State> {
  readonly #client: Client;
  readonly #nodes: Nodes;
  readonly #options: ProcessOptions<Key, Value, OutputKey, OutputValue, State>;
  readonly #consumer: Consumer<Key, Value>;
  readonly #states = new Map<string, PartitionState<State>>();
  #changelogPartitions = 0;

  constructor(
    client: Client,
    nodes: Nodes,
    options: ProcessOptions<Key, Value, OutputKey, OutputValue, State>,
  ) {
    const forget = (partitions: TopicPartition[]) => {
      for (const each of partitions) this.#states.delete(keyOf(each));
    };
    this.#client = client;
    this.#nodes = nodes;
    this.#options = options;
    this.#consumer = client.consumer({
      // State that stays where it is need not be restored.
      assignor: 'sticky',
      ...options,
      autoCommit: false,
      onAssigned: (partitions) => this.#restore(partitions),
      onRevoked: forget,
      onLost: forget,
    });
  }

  async run(): Promise<void> {
    const { group, compression, transactionTimeoutMs = 10_000, instanceId, signal } = this.#options;
    const name = instanceId ?? this.#nodes.ports.random.bytes(12).toString('base64url');
    const { transactionalId = `${group}-${name}` } = this.#options;
    let producer: Producer | undefined;
    try {
      producer = await this.#client.producer({
        transactionalId,
        transactionTimeoutMs,
        compression,
      });
      for (let aborts = 0; ;) {
        const input = await this.#despiteOutages(() => this.#consumer.poll({ timeoutMs: IDLE_MS }));
        const error = await this.#transact(producer, input);
        if (!error) aborts = 0;
        else if (!error.retriable && ++aborts === MAX_ABORTS_IN_A_ROW) throw error;
        else await this.#nodes.sleep(RETRY_DELAY_MS * 2 ** Math.min(aborts, 4), signal);
      }
    } catch (error) {
      if (!this.#isInterruption(error)) throw error;
    } finally {
      await this.#consumer.close();
      await producer?.close();
    }
  }

  /** Whether it only says that the job was told to stop, by its signal or by the client's close. */
  #isInterruption(error: unknown): boolean {
    const reason = this.#nodes.interruption(this.#options.signal);
    if (!reason || !(error instanceof KeelsonError)) return false;
    return error.code === 'CANCELLED' || (error.code === reason.code && error.outcome === 'failed');
  }

  /** Resolves to the cause of an abort after which it is right to try again. */
  async #transact(
    producer: Producer,
    records: ConsumerRecord<Key, Value>[],
  ): Promise<KeelsonError | undefined> {
    const touched = new Set<PartitionState<State>>();
    try {
      await producer.transaction((transaction) => this.#handle(transaction, records, touched), {
        consumer: this.#consumer,
      });
      for (const state of touched) state.commit();
      return undefined;
    } catch (error) {
      for (const state of touched) state.abort();
      if (error instanceof KeelsonError && mayPass(error)) return error;
      throw error;
    }
  }

  async #handle(
    transaction: Transaction,
    records: ConsumerRecord<Key, Value>[],
    touched: Set<PartitionState<State>>,
  ): Promise<void> {
    const { serializers } = this.#options;
    const send: ProcessContext<OutputKey, OutputValue, State>['send'] = (record) =>
      transaction.send({
        ...serializeRecord(serializers, record, record.topic),
        topic: record.topic,
        partition: record.partition,
      });
    for (const record of records) {
      const state = this.#states.get(keyOf(record));
      if (state) touched.add(state);
      await this.#options.each(record, { send, state: state ?? NO_STATE });
      this.#consumer.extendDeadline();
    }
    for (const state of touched) {
      for (const change of state.changelogRecords())
        if (!transaction.write(change)) await transaction.ready();
    }
  }

  async #restore(partitions: TopicPartition[]): Promise<void> {
    const { changelog, signal } = this.#options;
    if (changelog === undefined) return;
    const needed = partitions.reduce((most, { partition }) => Math.max(most, partition + 1), 0);
    if (needed > this.#changelogPartitions) {
      await this.#despiteOutages(() => prepareChangelog(this.#client, changelog, needed));
      this.#changelogPartitions = needed;
    }
    const restore = async (partition: TopicPartition) => {
      const state = new PartitionState<State>(changelog, partition);
      await state.restore(this.#client, signal, () => this.#consumer.extendDeadline());
      this.#states.set(keyOf(partition), state);
    };
    for (const partition of partitions) await this.#despiteOutages(() => restore(partition));
  }

  async #despiteOutages<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof KeelsonError && error.retriable) || this.#nodes.closed) throw error;
        if (this.#options.signal?.aborted) throw KeelsonError.from(cancelled);
        await this.#nodes.sleep(RETRY_DELAY_MS, this.#options.signal);
      }
    }
  }
}
