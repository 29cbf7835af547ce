/** InitProducerId. Unlike Kafka, it waits for the last producer's transaction to be settled. */
import { errorTable } from '../../../model/errors.ts';
import { coordinatorError, kafkaError } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS, HERE } from '../handler.ts';
import { InitProducerId } from '../messages/transactions.ts';

const refusal = (errorCode: number) => ({ errorCode, producerEpoch: -1 });

export const initProducerId = answering(
  InitProducerId,
  async (request, { operations }, version) => {
    const { transactionalId, transactionTimeoutMs, producerId: id, producerEpoch: epoch } = request;
    if ((id === -1) !== (epoch === -1)) return refusal(errorTable.INVALID_REQUEST.kafka);
    if (transactionalId === null) {
      const result = await operations.newProducerId(DEFAULT_TIMEOUT_MS);
      if (result.ok) return { producerId: result.value, producerEpoch: 0 };
      // Every client retries this one, and some give up for good on a timeout.
      const { retriable, kafka } = errorTable[result.code];
      return refusal(retriable ? kafkaError.COORDINATOR_LOAD_IN_PROGRESS : kafka);
    }
    const current = id === -1 ? undefined : { id, epoch };
    const result = await operations.transactions.start({
      ...HERE,
      transactionalId,
      transactionTimeoutMs,
      current,
    });
    if (!result.ok) return refusal(coordinatorError(result, InitProducerId, version));
    return { producerId: result.value.producer.id, producerEpoch: result.value.producer.epoch };
  },
);
