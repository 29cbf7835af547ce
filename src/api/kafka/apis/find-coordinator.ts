/** FindCoordinator. Unlike Kafka, it waits for there to be one, also the first time. */
import { isRefusal } from '../../../model/access-operations.ts';
import { errorTable, failure } from '../../../model/errors.ts';
import { NO_NODE } from '../../../model/ids.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../../model/internal-topics.ts';
import { describeBroker, isReachable } from '../cluster-descriptions.ts';
import { errorFields } from '../error-codes.ts';
import { answering } from '../handler.ts';
import { FindCoordinator } from '../messages/groups.ts';
import { answerEach } from '../repeats.ts';

const BATCHED_SINCE = 4;
const topicsByKeyType = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC] as const;

/** Short, since the requests behind it on the connection wait too. */
const WAIT_MS = 2000;

const nobody = { nodeId: NO_NODE, host: '', port: -1 };

export const findCoordinator = answering(
  FindCoordinator,
  async (request, { operations, pace, listener }, version) => {
    const topic = topicsByKeyType[request.keyType];

    async function find(key: string) {
      const found = topic
        ? await operations.findCoordinator(topic, key, WAIT_MS)
        : failure('INVALID_REQUEST', 'Only groups and transactions have coordinators.');
      const broker = found.ok ? operations.cluster.brokers.get(found.value) : undefined;
      if (isReachable(broker, listener)) return { key, ...describeBroker(broker, listener) };
      const isFinal = !found.ok && (!topic || isRefusal(found));
      const errorCode = errorTable[isFinal ? found.code : 'COORDINATOR_NOT_AVAILABLE'].kafka;
      return { key, ...nobody, errorCode, errorMessage: errorFields(found).errorMessage };
    }

    return version < BATCHED_SINCE
      ? find(request.key)
      : { coordinators: await answerEach(pace, request.coordinatorKeys, find) };
  },
);
