/** AddPartitionsToTxn. Unlike Kafka, it is not served on a connection that its producer has given up. */
import { coordinatorError, kafkaError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { AddPartitionsToTxn } from '../messages/transactions.ts';
import { changeTogether } from '../partition-lists.ts';

export const addPartitionsToTxn = answering(
  AddPartitionsToTxn,
  async (request, { operations, speakFor }, version) => {
    const producer = { id: request.v3AndBelowProducerId, epoch: request.v3AndBelowProducerEpoch };
    speakFor('coordinator', producer.id, producer.epoch);
    const topics = request.v3AndBelowTopics.map(({ name, partitions }) => ({
      name,
      partitions: partitions.map((partitionIndex) => ({ partitionIndex })),
    }));
    const count = topics.reduce((sum, { partitions }) => sum + partitions.length, 0);
    const replies = await changeTogether(operations.cluster, topics, false, async (partitions) => {
      if (partitions.length < count) return () => kafkaError.OPERATION_NOT_ATTEMPTED;
      const transactionalId = request.v3AndBelowTransactionalId;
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
