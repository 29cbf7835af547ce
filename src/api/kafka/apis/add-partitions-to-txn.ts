/** AddPartitionsToTxn. Unlike Kafka, it is not served on a connection that its producer has given up. */
import { coordinatorError, kafkaError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { AddPartitionsToTxn } from '../messages/transactions.ts';
import { changeTogether } from '../partition-lists.ts';

export const addPartitionsToTxn = answering(
  AddPartitionsToTxn,
  async (request, { operations, speakFor }, version) => {
    const producer = { id: request.v3AndBelowProducerId, epoch: request.v3AndBelowProducerEpoch };
    const transactionalId = request.v3AndBelowTransactionalId;
    const speaker = { transactionalId, producerId: producer.id, producerEpoch: producer.epoch };
    speakFor(operations, 'coordinator', speaker);
    const refusal = operations.access.check('Write', 'transactional-id', transactionalId);
    const errorCode = refusal && coordinatorError(refusal, AddPartitionsToTxn, version);
    const purpose = { operation: 'Write', errorCode } as const;
    const topics = request.v3AndBelowTopics.map(({ name, partitions }) => ({
      name,
      partitions: partitions.map((partitionIndex) => ({ partitionIndex })),
    }));
    const count = topics.reduce((sum, { partitions }) => sum + partitions.length, 0);
    const replies = await changeTogether(operations, topics, purpose, async (partitions) => {
      if (partitions.length < count) return () => kafkaError.OPERATION_NOT_ATTEMPTED;
      const result = await operations.transactions.enrol({
        ...HERE,
        transactionalId,
        producer,
        partitions,
      });
      return () => coordinatorError(result, AddPartitionsToTxn, version);
    });
    return {
      resultsByTopicV3AndBelow: replies.map(({ name, partitions }) => ({
        name,
        resultsByPartition: partitions.map(({ partitionIndex, errorCode }) => ({
          partitionIndex,
          partitionErrorCode: errorCode,
        })),
      })),
    };
  },
);
