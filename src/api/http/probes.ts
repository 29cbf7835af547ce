import { isTrusted } from '../../model/cluster.ts';
import { NO_NODE } from '../../model/ids.ts';
import type { Operations } from '../../model/operations.ts';

/** Whether a node should get traffic, and whether the next one may be restarted. */
export class Probes {
  #operations: Operations | undefined;
  #phase: 'joining' | 'catchingUp' | 'serving' | 'stopping' = 'joining';

  constructor(operations: Promise<Operations>) {
    operations.then(
      (started) => (this.#operations = started),
      () => {},
    );
  }

  setServing(serving: boolean): void {
    this.#phase = serving ? 'catchingUp' : 'stopping';
  }

  /** Undefined if the node is ready. */
  obstacleToReadiness(): string | undefined {
    if (this.#phase === 'stopping') return 'The node is stopping.';
    if (this.#phase === 'joining' || !this.#operations) return 'The node is joining its cluster.';
    const { cluster, settings, controllerId } = this.#operations;
    const nodeId = settings['node.id'];
    if (controllerId === NO_NODE) return 'The node hears no controller.';
    if (cluster.brokers.get(nodeId)?.fenced) return 'The node is fenced.';
    // Only a start waits for this: a replica that falls behind later must not take its node's traffic away.
    if (this.#phase === 'catchingUp') {
      let behind = 0;
      for (const { partitions } of cluster.topicsById.values()) {
        for (const state of partitions) {
          const canCatchUp = state.leader !== NO_NODE && state.replicas.includes(nodeId);
          if (canCatchUp && !isTrusted(state, nodeId)) behind++;
        }
      }
      if (behind > 0) return `The node is catching up. Replicas that are not in sync: ${behind}.`;
      this.#phase = 'serving';
    }
    return undefined;
  }
}
