import { KeelsonError, unwrap } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import type { QuorumMember } from '../../model/operations.ts';
import type { Handlers } from './handler.ts';
import { TARGET_BYTES } from './reading/room.ts';
import { checkWholeNumber, enforce } from './requests.ts';

export const clusterHandlers = {
  async DescribeCluster(_request, { operations }, leftMs) {
    unwrap(await operations.refreshCluster(leftMs()));
    const { cluster, controllerId, settings } = operations;
    const isOperator = operations.access.permits('Describe', 'cluster');
    const brokers = [...cluster.brokers.values()].map(({ endpoints, ...broker }) => ({
      id: broker.id,
      rack: broker.rack,
      fenced: broker.fenced,
      roles: [
        broker.isControllerOnly ? [] : 'broker',
        broker.isBrokerOnly ? [] : 'controller',
      ].flat(),
      draining: broker.isDraining,
      grpcAddress: endpoints.grpc,
      kafkaAddress: endpoints.kafka,
      ...(isOperator && {
        peerAddress: endpoints.peer,
        sendRate: broker.sendRate,
        receiveRate: broker.receiveRate,
      }),
    }));
    return {
      clusterId: cluster.clusterId,
      nodeId: settings['node.id'],
      controllerId: controllerId === NO_NODE ? null : controllerId,
      brokers: brokers.sort((a, b) => a.id - b.id),
    };
  },

  async DescribeQuorum(_request, { operations }, leftMs) {
    const { voters, observers, ...quorum } = unwrap(await operations.describeQuorum(leftMs()));
    return {
      ...quorum,
      voters: voters.map(describeMember),
      observers: observers.map(describeMember),
    };
  },

  async AddVoter(request, { operations }, leftMs) {
    unwrap(await operations.addVoter(nodeIdOf(request), leftMs()));
    return {};
  },

  async RemoveVoter(request, { operations }, leftMs) {
    unwrap(await operations.removeVoter(nodeIdOf(request), leftMs()));
    return {};
  },

  async TransferQuorumLeadership(request, { operations }, leftMs) {
    unwrap(await operations.transferQuorumLeadership(nodeIdOf(request), leftMs()));
    return {};
  },

  async ReadMetadataLog({ offset }, { operations }) {
    enforce(checkWholeNumber('offset', offset));
    return { batches: [...unwrap(await operations.readMetadataLog(offset, TARGET_BYTES))] };
  },
} satisfies Partial<Handlers>;

/** Node 0 may exist, so a forgotten field must not stand for it. */
export function nodeIdOf({ nodeId }: { nodeId: number | null }): number {
  if (nodeId === null) throw new KeelsonError('INVALID_REQUEST', 'node_id is required.');
  return nodeId;
}

function describeMember({ id, diskId, endOffset, silentMs }: QuorumMember) {
  return {
    id,
    diskId,
    endOffset: endOffset < 0 ? null : endOffset,
    silentMs: silentMs < 0 ? null : Math.round(silentMs),
  };
}
