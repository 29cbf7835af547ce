/** DescribeTransactions. Unlike Kafka, it is linearizable. */
import { coordinatorError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { DescribeTransactions } from '../messages/transactions.ts';
import { byTopic } from '../partition-lists.ts';
import { answerEach } from '../repeats.ts';

export const describeTransactions = answering(
  DescribeTransactions,
  async (request, { operations, pace }, version) => ({
    transactionStates: await answerEach(pace, request.transactionalIds, async (transactionalId) => {
      const result = await operations.transactions.describe({ ...HERE, transactionalId });
      if (!result.ok)
        return {
          transactionalId,
          errorCode: coordinatorError(result, DescribeTransactions, version),
        };
      const { state, producer, transactionTimeoutMs, startedMs, partitions } = result.value;
      return {
        transactionalId,
        transactionState: state,
        transactionTimeoutMs,
        transactionStartTimeMs: startedMs,
        producerId: producer.id,
        producerEpoch: producer.epoch,
        topics: byTopic(operations.cluster, partitions).map(({ name, items }) => ({
          topic: name,
          partitions: items.map(({ partition }) => partition),
        })),
      };
    }),
  }),
);
