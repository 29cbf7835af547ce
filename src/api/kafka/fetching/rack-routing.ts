/** Which replica serves a client that names its rack. */
import type { PartitionState } from '../../../model/cluster.ts';
import { NO_NODE } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import { isReachable } from '../cluster-descriptions.ts';

/** A follower that has fallen behind refuses, which sends the client back to the leader. */
export const mayServeAsFollower = (
  { settings }: Operations,
  { isr }: PartitionState,
  rack: string,
): boolean => rack !== '' && isr.includes(settings['node.id']);

/** The in-sync follower to which a leader outside the client's rack refers it, or `NO_NODE`. */
export function preferredReplica(
  { cluster, settings }: Operations,
  partition: PartitionState,
  rack: string,
): number {
  if (rack === '' || rack === settings['broker.rack'] || partition.leader !== settings['node.id']) {
    return NO_NODE;
  }
  // Assignment order differs between partitions, and so spreads readers over a rack's brokers.
  const nearby = partition.replicas.find((id) => {
    const broker = cluster.brokers.get(id);
    return isReachable(broker) && broker.rack === rack && partition.isr.includes(id);
  });
  return nearby ?? NO_NODE;
}
