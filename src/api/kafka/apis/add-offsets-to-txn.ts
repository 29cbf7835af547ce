/** AddOffsetsToTxn. Unlike Kafka, it is not served on a connection that its producer has given up. */
import { coordinatorError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { AddOffsetsToTxn } from '../messages/transactions.ts';

export const addOffsetsToTxn = answering(
  AddOffsetsToTxn,
  async (request, { operations, speakFor }, version) => {
    const { transactionalId, producerId: id, producerEpoch: epoch, groupId } = request;
    speakFor(operations, 'coordinator', request);
    const result = await operations.transactions.enrol({
      ...HERE,
      transactionalId,
      producer: { id, epoch },
      partitions: [],
      groupId,
    });
    return { errorCode: coordinatorError(result, AddOffsetsToTxn, version) };
  },
);
