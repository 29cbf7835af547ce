import { unwrap } from '../../../model/errors.ts';
import { NO_NODE } from '../../../model/ids.ts';
import type { ActorAddress } from '../../../model/inspection-operations.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../../model/internal-topics.ts';
import type { Operations } from '../../../model/operations.ts';
import { call, int32, oneOf, optional, READ_TIMEOUT_MS, text } from './call.ts';
import { findTopic } from './topic-calls.ts';

/** With the node on which it is usually wanted. */
async function locate(
  operations: Operations,
  { kind, name, partition }: { kind: ActorAddress['kind']; name: string; partition: number },
): Promise<{ address: ActorAddress; home: number }> {
  if (kind === 'replica') {
    const { id: topicId, partitions } = await findTopic(operations, name, partition);
    const { leader, replicas } = partitions[partition]!;
    return {
      address: { kind, topicId, partition },
      home: leader === NO_NODE ? replicas[0]! : leader,
    };
  }
  if (kind === 'group' || kind === 'transaction') {
    const topic = kind === 'group' ? OFFSETS_TOPIC : TRANSACTIONS_TOPIC;
    return {
      address: { kind, id: name },
      home: unwrap(await operations.findCoordinator(topic, name, READ_TIMEOUT_MS)),
    };
  }
  const { controllerId, settings } = operations;
  const isHere = kind === 'broker' || controllerId === NO_NODE;
  return { address: { kind }, home: isHere ? settings['node.id'] : controllerId };
}

export const actorCalls = {
  /** With no node named, it follows the leader or the coordinator wherever that moves. */
  actor: call(
    {
      kind: oneOf('broker', 'quorum', 'controller', 'replica', 'group', 'transaction'),
      /** A topic, a group or a transactional id. */
      name: text,
      partition: int32,
      nodeId: optional(int32),
    },
    async (request, { operations }) => {
      const { address, home } = await locate(operations, request);
      const nodeId = request.nodeId ?? home;
      return {
        nodeId,
        ...unwrap(await operations.inspection.watchActor(nodeId, address, READ_TIMEOUT_MS)),
      };
    },
  ),
};
