import { KeelsonError, unwrap } from '../../../model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../model/internal-topics.ts';
import type {
  ProducerDescription,
  TransactionDescription,
} from '../../../model/transaction-operations.ts';
import { pageOf, type Handlers } from '../handler.ts';
import { learnPartitions, resolveTopic } from '../requests.ts';
import { formatInstance, formatTransaction, parseTransaction } from './handles.ts';
import { commitTransaction, named, nameOf, transact } from './transact.ts';

const DEFAULT_TRANSACTION_TIMEOUT_MS = 60_000;

/** The most that an entry of a list takes, besides its id. */
const ENTRY_BYTES = 48;
const MAX_PARTITIONS = 10_000;
const MAX_PRODUCERS = 50_000;

const about = (transactionalId: string, leftMs: () => number) => ({
  transactionalId,
  timeoutMs: leftMs(),
  forward: true,
});

export const transactionHandlers = {
  async OpenTransactionalProducer(request, { operations }, leftMs) {
    const { transactionalId } = request;
    const transactionTimeoutMs =
      request.transactionTimeoutMs ||
      Math.min(DEFAULT_TRANSACTION_TIMEOUT_MS, operations.settings['transaction.max.timeout.ms']);
    const start = { ...about(transactionalId, leftMs), transactionTimeoutMs };
    const { instance } = unwrap(await operations.transactions.start(start));
    return { producer: formatInstance({ transactionalId, instance }) };
  },

  Transact: transact,

  async BeginTransaction(request, { operations }, leftMs) {
    const name = nameOf(request);
    const topics = [];
    for (const topic of new Set(request.topics)) {
      const { id, partitions } = unwrap(await operations.findTopic(topic, 0, leftMs()));
      topics.push({ name: topic, topicId: id, partitionCount: partitions.length });
    }
    const producer = unwrap(await operations.transactions.begin(named(name, leftMs)));
    const transaction = formatTransaction({ ...name, producer, topics });
    return { transaction, producerId: producer.id, producerEpoch: producer.epoch };
  },

  CommitTransaction: commitTransaction,

  async AbortTransaction(request, { operations }, leftMs) {
    const name = request.producer ? nameOf(request) : unwrap(parseTransaction(request.transaction));
    const ended = await operations.transactions.finish({ ...named(name, leftMs), commit: false });
    if (unwrap(ended) === 'aborted') return {};
    throw new KeelsonError(
      'INVALID_TRANSACTION_STATE',
      `Transaction ${name.sequence} has committed.`,
    );
  },

  async ListTransactions({ after }, { operations }, leftMs) {
    const all = unwrap(await operations.transactions.list({ timeoutMs: leftMs(), forward: true }));
    const { items, more } = pageOf(
      all.filter(({ transactionalId }) => transactionalId > after),
      ({ transactionalId }) => ENTRY_BYTES + Buffer.byteLength(transactionalId),
    );
    return { transactions: items.map(summaryOf), more };
  },

  async DescribeTransaction({ transactionalId: id }, { operations }, leftMs) {
    const found = unwrap(await operations.transactions.describe(about(id, leftMs)));
    const coordinator = unwrap(await operations.findCoordinator(TRANSACTIONS_TOPIC, id, leftMs()));
    await learnPartitions(operations, found.partitions, leftMs);
    const isOpen = found.state === 'Ongoing' || found.state.startsWith('Prepare');
    return {
      transaction: summaryOf(found),
      producerEpoch: found.producer.epoch,
      transactionTimeoutMs: found.transactionTimeoutMs,
      startTimeMs: isOpen ? found.startedMs : null,
      partitions: found.partitions.slice(0, MAX_PARTITIONS).flatMap(({ topicId, partition }) => {
        const topic = operations.cluster.topicsById.get(topicId);
        return topic ? { topic: topic.name, partition } : [];
      }),
      coordinator,
    };
  },

  async TerminateTransaction(request, { operations }, leftMs) {
    const { transactionalId, partition } = request;
    if (!transactionalId === !request.topic) {
      throw new KeelsonError('INVALID_REQUEST', 'Name either a transactional_id or a topic.');
    }
    if (transactionalId) {
      return {
        aborted: unwrap(await operations.transactions.abort(about(transactionalId, leftMs))),
      };
    }
    const topicId = unwrap(await resolveTopic(operations, request, leftMs)).id;
    const producer = { id: request.producerId, epoch: request.producerEpoch };
    const where = { topicId, partition, timeoutMs: leftMs(), forward: true };
    unwrap(await operations.transactions.abortInPartition({ ...where, producer }));
    return { aborted: true };
  },

  async DescribeProducers(request, { operations }, leftMs) {
    const topicId = unwrap(await resolveTopic(operations, request, leftMs)).id;
    const where = { topicId, partition: request.partition, timeoutMs: leftMs(), forward: true };
    const all = unwrap(await operations.transactions.describeProducers(where));
    const rank = ({ transactionStartOffset: offset }: ProducerDescription) =>
      offset < 0 ? Number.MAX_SAFE_INTEGER : offset;
    const producers = all.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_PRODUCERS);
    return { producers: producers.map(describeProducer) };
  },
} satisfies Partial<Handlers>;

function summaryOf({ transactionalId, producer, state }: TransactionDescription) {
  return { transactionalId, producerId: producer.id, state };
}

function describeProducer(producer: ProducerDescription) {
  const { id, epoch, lastSequence, lastTimestampMs, transactionStartOffset } = producer;
  return {
    producerId: id,
    producerEpoch: epoch,
    lastSequence,
    lastTimestampMs,
    transactionStartOffset: transactionStartOffset < 0 ? null : transactionStartOffset,
  };
}
