/** UnregisterBroker. Unlike Kafka, it refuses a node that runs, holds replicas or votes. */
import { errorFields } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { UnregisterBroker } from '../messages/placement.ts';

export const unregisterBroker = answering(UnregisterBroker, async ({ brokerId }, { operations }) =>
  errorFields(await operations.placement.unregister(brokerId, DEFAULT_TIMEOUT_MS)),
);
