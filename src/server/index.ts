/// <reference types="node" preserve="true" />
export type { LogFields, Logger } from '../platform/ports.ts';
export type { FaultyNode } from './faults/node-process.ts';
export type { FaultyCluster, LinkOptions } from './faults/process-cluster.ts';
export type { DroppedReply, Mend, Party } from './faults/proxy-network.ts';
export {
  startCluster,
  type Cluster,
  type ClusterNode,
  type ClusterOptions,
  type SecureCluster,
  type TopicOptions,
} from './start-cluster.ts';
export { startNode, type NodeOptions, type RunningNode, type Settings } from './start-node.ts';
