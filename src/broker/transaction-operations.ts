import { commandCodecs } from '../groups/commands.ts';
import type { ClusterView } from '../model/cluster.ts';
import { errorTable, failure, success, type Failure, type Result } from '../model/errors.ts';
import type { TopicPartition, TopicPartitions } from '../model/group-operations.ts';
import { coordinatorPartition, OFFSETS_TOPIC } from '../model/internal-topics.ts';
import { encodeMarker, NO_TURN } from '../model/markers.ts';
import type { PartitionRequest } from '../model/operations.ts';
import { MAX_BATCH_BYTES, type NodeSettings } from '../model/settings.ts';
import type * as op from '../model/transaction-operations.ts';
import type { Clock } from '../platform/ports.ts';
import type { Answer, Command, Named } from '../transactions/commands.ts';
import { byTopic, checkWritable } from '../transactions/enrolment.ts';
import type { Coordinators } from './coordinators.ts';
import { described, type TransactionCalls } from './transaction-calls.ts';
import type { Errand, Errands, Report } from './transaction-errands.ts';

interface Options {
  readonly settings: NodeSettings;
  readonly image: ClusterView;
  readonly clock: Clock;
  readonly coordinators: Coordinators;
  readonly calls: TransactionCalls;
  readonly errands: Errands;
}

const MAX_WRITES = 10_000;

/** An earlier attempt at an end may have decided it, and a passing refusal says nothing of that. */
const asEnd = <Value>(result: Result<Value>): Result<Value> =>
  !result.ok && errorTable[result.code].retriable ? { ...result, outcome: 'unknown' } : result;

function checkName({ instance, sequence }: Named): Failure | undefined {
  if ([instance, sequence].every((value) => Number.isSafeInteger(value) && value >= 0)) return;
  return failure('INVALID_REQUEST', 'A transaction’s sequence must be a whole number from 0.');
}

function checkSize(writes: readonly op.TransactionWrite[]): Failure | undefined {
  const bytes = writes.reduce((sum, { batch }) => sum + batch.length, 0);
  if (writes.length <= MAX_WRITES && bytes <= MAX_BATCH_BYTES) return undefined;
  const message = `A transaction in one call may have ${MAX_WRITES} batches and ${MAX_BATCH_BYTES} bytes.`;
  return failure('REQUEST_TOO_LARGE', message);
}

/** The transaction operations of a node. Most are one command to the id's coordinator. */
export class BrokerTransactions implements op.TransactionOperations {
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
  }

  async start(request: op.StartProducer): Promise<Result<op.StartedProducer>> {
    const { transactionalId, transactionTimeoutMs, current: producer } = request;
    const maxMs = this.#options.settings['transaction.max.timeout.ms'];
    if (!(transactionTimeoutMs >= 1 && transactionTimeoutMs <= maxMs)) {
      const message = `A transaction’s timeout must be from 1 ms to transaction.max.timeout.ms, ${maxMs}, and not ${transactionTimeoutMs}.`;
      return failure('INVALID_TRANSACTION_TIMEOUT', message);
    }
    const command = { kind: 'start', transactionalId, transactionTimeoutMs, producer } as const;
    return this.#ask(command, request, (answer) => ({
      producer: answer.producer,
      instance: answer.instance,
    }));
  }

  async enrol(request: op.Enrol): Promise<Result<void>> {
    const { transactionalId, producer, partitions, groupId } = request;
    const topics =
      checkWritable(this.#options.image, partitions) ??
      (await this.#withOffsets(partitions, groupId, request));
    if (!topics.ok) return topics;
    const command = { transactionalId, producer, topics: topics.value, enrols: true };
    return this.#ask({ kind: 'enrol', ...command }, request, () => undefined);
  }

  async end(request: op.EndTransaction): Promise<Result<op.Producer>> {
    return asEnd(await this.#ask({ kind: 'end', ...request }, request, ({ producer }) => producer));
  }

  async begin(request: op.NamedTransaction): Promise<Result<op.Producer>> {
    const command = { kind: 'begin', ...request } as const;
    return checkName(request) ?? this.#ask(command, request, ({ producer }) => producer);
  }

  async finish(request: op.FinishTransaction): Promise<Result<'committed' | 'aborted'>> {
    const outcomeOf = ({ committed }: Answer) => (committed ? 'committed' : 'aborted');
    const command = { kind: 'finish', ...request } as const;
    return checkName(request) ?? asEnd(await this.#ask(command, request, outcomeOf));
  }

  async transact(request: op.Transact): Promise<Result<op.Transacted>> {
    const { transactionalId, instance, sequence, writes, consumed } = request;
    const topics =
      checkName(request) ??
      checkSize(writes) ??
      (await this.#withOffsets(writes, consumed?.groupId, request));
    if (!topics.ok) return asEnd(topics);
    const command: Command = {
      kind: 'transact',
      transactionalId,
      instance,
      sequence,
      writes,
      topics: topics.value,
      consumed: consumed && {
        groupId: consumed.groupId,
        commit: commandCodecs.commit.request.encode(consumed),
      },
    };
    return asEnd(await this.#ask(command, request, ({ baseOffsets }) => ({ baseOffsets })));
  }

  abort(request: op.TransactionRequest): Promise<Result<boolean>> {
    return this.#ask({ kind: 'abort', ...request }, request, ({ aborted }) => aborted);
  }

  async abortInPartition(
    request: PartitionRequest & { readonly producer: op.Producer },
  ): Promise<Result<void>> {
    const { topicId, partition, producer, timeoutMs } = request;
    const producers = await this.describeProducers(request);
    if (!producers.ok) return producers;
    const found = producers.value.find(({ id }) => id === producer.id);
    if (!found || found.transactionStartOffset < 0) {
      const message = `Producer ${producer.id} has no transaction open in the partition.`;
      return failure('INVALID_TRANSACTION_STATE', message);
    }
    if (found.epoch !== producer.epoch) {
      const message = `Producer ${producer.id} is in epoch ${found.epoch}, not ${producer.epoch}.`;
      return failure('INVALID_PRODUCER_EPOCH', message);
    }

    // A marker in this partition alone would tear a transaction that its coordinator goes on with.
    const all = await this.list({ timeoutMs, forward: true, onlyOpen: true });
    if (!all.ok) return all;
    const owner = all.value.find(
      (each) =>
        each.producer.id === producer.id &&
        each.partitions.some((one) => one.topicId === topicId && one.partition === partition),
    );
    if (owner) return this.#abortWhole(owner, producer, timeoutMs);
    const { coordinatorEpoch } = found;
    const marker = { producer, commit: false, turn: NO_TURN, coordinatorEpoch };
    const batch = encodeMarker(marker, this.#options.clock.now());
    const result = await this.#runErrand(request, { batch, unchanged: found });
    return result.ok ? success(undefined) : { ...result, outcome: 'unknown' };
  }

  describe(request: op.TransactionRequest): Promise<Result<op.TransactionDescription>> {
    const command = { kind: 'describe', ...request } as const;
    return this.#ask(command, request, ({ descriptions }) => described(descriptions[0]!));
  }

  list(request: op.ListTransactions): Promise<Result<op.TransactionDescription[]>> {
    return this.#options.calls.list(request);
  }

  async describeProducers(request: PartitionRequest): Promise<Result<op.ProducerDescription[]>> {
    const report = await this.#runErrand(request, {});
    if (!report.ok) return { ...report, outcome: 'failed' };
    return success(
      report.value.producers.map((producer) => ({
        id: producer.id,
        epoch: producer.epoch,
        lastSequence: producer.lastSequence,
        lastTimestampMs: producer.lastTimestampMs,
        coordinatorEpoch: producer.coordinatorEpoch,
        transactionStartOffset: producer.transactionStartOffset,
      })),
    );
  }

  #ask<Value>(
    command: Command,
    request: op.TransactionRequest,
    read: (answer: Answer) => Value,
  ): Promise<Result<Value>> {
    return new Promise((resolve) =>
      this.#options.calls.send(command, request, (result) =>
        resolve(result.ok ? success(read(result.value)) : result),
      ),
    );
  }

  /** It names the producer's epoch, since that transaction may end first, and another begin. */
  async #abortWhole(
    { transactionalId, state }: op.TransactionDescription,
    producer: op.Producer,
    timeoutMs: number,
  ): Promise<Result<void>> {
    if (state !== 'Ongoing') {
      return failure('CONCURRENT_TRANSACTIONS', `The transaction is already ending: ${state}.`);
    }
    const request = { transactionalId, timeoutMs, forward: true };
    const command = { kind: 'abort', transactionalId, producer } as const;
    const result = await this.#ask(command, request, ({ aborted }) => aborted);
    if (!result.ok) return { ...result, outcome: 'unknown' };
    if (result.value) return success(undefined);
    return failure('INVALID_TRANSACTION_STATE', 'The transaction has ended meanwhile.', 'unknown');
  }

  async #runErrand(request: PartitionRequest, errand: Pick<Errand, 'batch' | 'unchanged'>) {
    const { settings, image, clock, errands } = this.#options;
    const { topicId, partition, timeoutMs, forward } = request;
    const nodeId = settings['node.id'];
    const leader = image.topicsById.get(topicId)?.partitions[partition]?.leader ?? nodeId;
    if (!forward && leader !== nodeId) {
      return failure('NOT_LEADER', `Node ${nodeId} does not lead that partition.`);
    }
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const round = { errands: [{ topicId, partition, ...errand }], deadlineMs };
    return new Promise<Result<Report>>((resolve) => errands.run(round, ([one]) => resolve(one!)));
  }

  /** These partitions, and the one that holds the group's offsets. */
  async #withOffsets(
    partitions: readonly TopicPartition[],
    groupId: string | undefined,
    { timeoutMs }: op.TransactionRequest,
  ): Promise<Result<TopicPartitions[]>> {
    if (groupId === undefined) return success(byTopic(partitions));
    const { image, coordinators } = this.#options;
    if (!image.topicsByName.has(OFFSETS_TOPIC)) {
      const created = await coordinators.find(OFFSETS_TOPIC, groupId, timeoutMs);
      if (!created.ok) return created;
    }
    const topic = image.topicsByName.get(OFFSETS_TOPIC)!;
    const partition = coordinatorPartition(groupId, topic.partitions.length);
    return success(byTopic([...partitions, { topicId: topic.id, partition }]));
  }
}
