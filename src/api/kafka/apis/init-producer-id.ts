/** InitProducerId. Unlike Kafka, it serves idempotent producers only, and refuses a transactional id. */
import { errorTable } from '../../../model/errors.ts';
import { kafkaError } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { InitProducerId } from '../messages/data.ts';

const refusal = (errorCode: number) => ({ errorCode, producerEpoch: -1 });

export const initProducerId = answering(InitProducerId, async (request, { operations }) => {
  const isHalfGiven = (request.producerId === -1) !== (request.producerEpoch === -1);
  if (request.transactionalId !== null || isHalfGiven)
    return refusal(errorTable.INVALID_REQUEST.kafka);
  const result = await operations.newProducerId(DEFAULT_TIMEOUT_MS);
  if (result.ok) return { producerId: result.value, producerEpoch: 0 };
  // Every client retries this one, and some give up for good on a timeout.
  const { retriable, kafka } = errorTable[result.code];
  return refusal(retriable ? kafkaError.COORDINATOR_LOAD_IN_PROGRESS : kafka);
});
