/** EndTxn. Unlike Kafka, the first protocol is not served on a connection that its producer has given up. */
import { coordinatorError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { EndTxn } from '../messages/transactions.ts';

const BUMPS_EPOCH_SINCE = 5;

export const endTxn = answering(EndTxn, async (request, { operations, speakFor }, version) => {
  const { transactionalId, producerId: id, producerEpoch: epoch, committed: commit } = request;
  const bumpsEpoch = version >= BUMPS_EPOCH_SINCE;
  if (!bumpsEpoch) speakFor(operations, 'coordinator', request);
  const result = await operations.transactions.end({
    ...HERE,
    transactionalId,
    producer: { id, epoch },
    commit,
    bumpsEpoch,
  });
  if (!result.ok) return { errorCode: coordinatorError(result, EndTxn, version) };
  return { producerId: result.value.id, producerEpoch: result.value.epoch };
});
