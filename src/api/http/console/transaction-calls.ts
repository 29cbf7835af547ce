import { unwrap } from '../../../model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../model/internal-topics.ts';
import type { Operations } from '../../../model/operations.ts';
import type { TransactionDescription } from '../../../model/transaction-operations.ts';
import type { Sent } from '../../grpc/contract.ts';
import {
  anywhere,
  call,
  type CallContext,
  flag,
  int32,
  int64,
  READ_TIMEOUT_MS,
  text,
} from './call.ts';
import { askNodes } from './nodes.ts';
import { obstacleTo } from './obstacles.ts';
import { matcher, pageOf } from './paging.ts';
import { throughGrpc } from './through-grpc.ts';

const PAGE_BLOCKAGES = 10;

const isOpen = ({ state }: TransactionDescription) => /^(Ongoing|Prepare)/.test(state);

/** The longest wait first. */
async function findBlockages(operations: Operations) {
  const answers = await askNodes(operations, (nodeId, timeoutMs) =>
    operations.inspection.findBlockages(nodeId, {}, timeoutMs),
  );
  return [...answers.values()]
    .flat()
    .flatMap(({ highWatermark, ...blockage }) => {
      const topic = operations.cluster.topicsById.get(blockage.topicId)?.name;
      return topic ? { ...blockage, topic, heldOffsets: highWatermark - blockage.firstOffset } : [];
    })
    .sort((a, b) => b.heldOffsets - a.heldOffsets);
}

function summaryOf(transaction: TransactionDescription, nowMs: number) {
  const { transactionalId, state, producer, transactionTimeoutMs, startedMs, partitions } =
    transaction;
  return {
    transactionalId,
    state,
    producer: { id: producer.id, epoch: producer.epoch },
    timeoutMs: transactionTimeoutMs,
    /** Of the open transaction. It goes by a node's clock, since the browser's may be anywhere. */
    ageMs: isOpen(transaction) ? Math.max(0, nowMs - startedMs) : undefined,
    partitionCount: partitions.length,
  };
}

async function terminate(request: Sent<'TerminateTransaction', 'request'>, context: CallContext) {
  const { aborted } = await throughGrpc('TerminateTransaction', request, context);
  return { aborted };
}

export const transactionCalls = {
  /** The oldest open transaction comes first. */
  transactions: call(
    { filter: text, onlyOpen: flag, page: int32, blockagePage: int32 },
    async (request, { operations, clock }) => {
      const [listed, blockages] = await Promise.all([
        operations.transactions.list(anywhere),
        findBlockages(operations),
      ]);
      const all = unwrap(listed);
      const open = all.filter(isOpen).sort((a, b) => a.startedMs - b.startedMs);
      const idle = request.onlyOpen ? [] : all.filter((each) => !isOpen(each));
      const matches = matcher(request.filter);
      const found = pageOf(
        [...open, ...idle].filter((each) => matches(each.transactionalId)),
        request.page,
      );
      const blocking = new Set(blockages.map(({ producer }) => producer.id));
      const worst = pageOf(blockages, request.blockagePage, PAGE_BLOCKAGES);
      return {
        ...found,
        rows: found.rows.map((each) => ({
          ...summaryOf(each, clock.now()),
          holdsReaders: isOpen(each) && blocking.has(each.producer.id),
        })),
        blockages: {
          ...worst,
          abortObstacle: obstacleTo(operations, 'Alter', 'cluster'),
          rows: worst.rows.map((blockage) => {
            const owner = all.find(({ producer }) => producer.id === blockage.producer.id);
            return { ...blockage, owner: owner && summaryOf(owner, clock.now()) };
          }),
        },
      };
    },
  ),

  transaction: call(
    { transactionalId: text, page: int32 },
    async ({ transactionalId, page }, { operations, clock }) => {
      const found = unwrap(
        await operations.transactions.describe({ ...anywhere, transactionalId }),
      );
      const blockages = isOpen(found) ? await findBlockages(operations) : [];
      const own = blockages.filter(({ producer }) => producer.id === found.producer.id);
      const partitions = pageOf(
        found.partitions.flatMap(({ topicId, partition }) => {
          const topic = operations.cluster.topicsById.get(topicId)?.name;
          return topic ? { topic, partition } : [];
        }),
        page,
      );
      const rows = partitions.rows.map(({ topic, partition }) => ({
        topic,
        partition,
        blockage: own.find((each) => each.topic === topic && each.partition === partition),
      }));
      return {
        ...summaryOf(found, clock.now()),
        coordinator: unwrap(
          await operations.findCoordinator(TRANSACTIONS_TOPIC, transactionalId, READ_TIMEOUT_MS),
        ),
        partitions: { ...partitions, rows },
        abortObstacle: obstacleTo(operations, 'Write', 'transactional-id', transactionalId),
      };
    },
  ),

  abortTransaction: call({ transactionalId: text }, terminate),

  /** It names the producer's epoch, and also reaches a transaction that no coordinator knows of. */
  abortBlockage: call(
    { topic: text, partition: int32, producerId: int64, producerEpoch: int32 },
    terminate,
  ),
};
