/** DescribeProducers. Unlike Kafka, only the partition's leader answers. */
import { readError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { DescribeProducers } from '../messages/transactions.ts';
import { askEach } from '../partition-lists.ts';

export const describeProducers = answering(
  DescribeProducers,
  async (request, context, version) => ({
    topics: await askEach(
      context,
      request.topics.map(({ name, partitionIndexes }) => ({ name, partitions: partitionIndexes })),
      { operation: 'Read' },
      Number,
      async (partition) => {
        const result = await context.operations.transactions.describeProducers({
          ...HERE,
          ...partition,
        });
        if (!result.ok) {
          return {
            errorCode: readError(result, DescribeProducers, version),
            errorMessage: result.message,
          };
        }
        const activeProducers = result.value.map((producer) => ({
          producerId: producer.id,
          producerEpoch: producer.epoch,
          lastSequence: producer.lastSequence,
          lastTimestamp: producer.lastTimestampMs,
          coordinatorEpoch: producer.coordinatorEpoch,
          currentTxnStartOffset: producer.transactionStartOffset,
        }));
        return { activeProducers };
      },
    ),
  }),
);
