import { USER_PREFIX } from '../../../model/access.ts';
import { unwrap } from '../../../model/errors.ts';
import { NO_NODE } from '../../../model/ids.ts';
import { call, int32, READ_TIMEOUT_MS } from './call.ts';
import { askNodes } from './nodes.ts';
import { pageOf } from './paging.ts';
import { countTroubles } from './topic-calls.ts';

const PAGE_MOVES = 10;

export const clusterCalls = {
  /** Who serves the page, and to whom. */
  node: call({}, (_request, { operations }) => ({
    nodeId: operations.settings['node.id'],
    clusterId: operations.cluster.clusterId,
    user: operations.access.isEnforced
      ? operations.access.caller.principal.slice(USER_PREFIX.length)
      : '',
    hasController: operations.controllerId !== NO_NODE,
    brokerIds: [...operations.cluster.brokers.keys()].sort((a, b) => a - b),
  })),

  /** From this node's own view, so that it still answers when the quorum does not. */
  cluster: call({}, async (_request, { operations }) => {
    const { cluster, controllerId, settings } = operations;
    const vitals = await askNodes(operations, (nodeId, timeoutMs) =>
      operations.describeVitals(nodeId, timeoutMs),
    );
    // Says why there is nothing to show, if that is for lack of rights.
    if (vitals.size === 0)
      unwrap(await operations.describeVitals(settings['node.id'], READ_TIMEOUT_MS));
    const partitions = [...cluster.topicsById.values()].flatMap((topic) => topic.partitions);
    return {
      controllerId,
      topicCount: cluster.topicsById.size,
      partitionCount: partitions.length,
      ...countTroubles(partitions),
      brokers: [...cluster.brokers.values()]
        .sort((a, b) => a.id - b.id)
        .map(({ id, rack, fenced, isFull, isDraining, isControllerOnly, endpoints }) => ({
          id,
          rack,
          fenced,
          isFull,
          isDraining,
          isControllerOnly,
          endpoints,
          vitals: vitals.get(id),
        })),
    };
  }),

  health: call({}, async (_request, { operations }) =>
    unwrap(await operations.placement.checkHealth(READ_TIMEOUT_MS)),
  ),

  moves: call({ page: int32 }, async ({ page }, { operations }) =>
    pageOf(unwrap(await operations.placement.listMoves(READ_TIMEOUT_MS)), page, PAGE_MOVES),
  ),

  quorum: call({}, async (_request, { operations }) =>
    unwrap(await operations.describeQuorum(READ_TIMEOUT_MS)),
  ),
};
