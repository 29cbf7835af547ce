export type { LogFields, Logger } from '../platform/ports.ts';
export {
  startCluster,
  type Cluster,
  type ClusterNode,
  type ClusterOptions,
  type TopicOptions,
} from './start-cluster.ts';
export { startNode, type NodeOptions, type RunningNode, type Settings } from './start-node.ts';
