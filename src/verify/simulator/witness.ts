import type { Machines } from '../../actors/machines.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import type { OpenStream } from './simulated-network.ts';

/** Watches a run. It draws no random number and sets no timer, so the run is the same without it. */
export interface Witness {
  /** Before any node starts. */
  begin(cluster: SimulatedCluster): void;
  /** At every start of a node: the charts that it is to run in place of these. */
  nodeStarts(nodeId: number, machines: Machines): Machines;
  sent(stream: OpenStream, from: string, to: string, message: Buffer): void;
  /** With the buffer that was sent, just before its receiver handles it. */
  delivered(message: Buffer): void;
  /** A client's transport has lost a request before it left, or the reply that was just delivered. */
  dropped(host: string, what: 'request' | 'reply'): void;
}
