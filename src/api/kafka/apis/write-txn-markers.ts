/**
 * WriteTxnMarkers, for an operator's abort. Unlike Kafka, it never tears a transaction: it refuses
 * to commit, and aborts in every partition if a coordinator knows of the transaction. The caller
 * must also be allowed to describe the topic.
 */
import { errorTable } from '../../../model/errors.ts';
import { kafkaError, readError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { WriteTxnMarkers } from '../messages/transactions.ts';
import { askEach } from '../partition-lists.ts';

export const writeTxnMarkers = answering(WriteTxnMarkers, async (request, context, version) => {
  const { access } = context.operations;
  const refusal = access.permits('ClusterAction', 'cluster')
    ? undefined
    : access.check('Alter', 'cluster');
  const errorCode = refusal && readError(refusal, WriteTxnMarkers, version);
  const markers = request.markers.map(
    async ({ producerId, producerEpoch, transactionResult: commits, topics }) => ({
      producerId,
      topics: await askEach(
        context,
        topics.map(({ name, partitionIndexes }) => ({ name, partitions: partitionIndexes })),
        { operation: 'Describe', errorCode },
        Number,
        async (partition) => {
          if (commits) return { errorCode: errorTable.INVALID_REQUEST.kafka };
          const producer = { id: producerId, epoch: producerEpoch };
          const result = await context.operations.transactions.abortInPartition({
            ...HERE,
            ...partition,
            producer,
          });
          return {
            errorCode: result.ok ? kafkaError.NONE : readError(result, WriteTxnMarkers, version),
          };
        },
      ),
    }),
  );
  return { markers: await Promise.all(markers) };
});
