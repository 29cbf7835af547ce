import { isNewcomer } from '../model/cluster.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { ClusterImage } from './image.ts';

/**
 * The throttles on moves, as one leader sees them. Only senders enforce them: each takes an equal
 * share of a receiver's rate, and the metadata tells it how many they are.
 */
export class MoveRates {
  readonly #image: ClusterImage;
  readonly #settings: NodeSettings;
  readonly #senders = new Map<number, Set<number>>();
  #countedAtOffset = -1;

  constructor(image: ClusterImage, settings: NodeSettings) {
    this.#image = image;
    this.#settings = settings;
  }

  get sendRate(): number {
    return this.#rate(this.#settings['node.id'], 'sendRate');
  }

  rateTo(nodeId: number): number {
    if (this.#countedAtOffset !== this.#image.offset) this.#countSenders();
    return this.#rate(nodeId, 'receiveRate') / (this.#senders.get(nodeId)?.size ?? 1);
  }

  #rate(nodeId: number, which: 'sendRate' | 'receiveRate'): number {
    return (
      this.#image.brokers.get(nodeId)?.[which] || this.#settings['replica.move.bytes.per.second']
    );
  }

  #countSenders(): void {
    this.#countedAtOffset = this.#image.offset;
    this.#senders.clear();
    for (const { state } of this.#image.movingPartitions()) {
      for (const id of state.replicas) {
        if (!isNewcomer(state, id) || !this.#image.isLive(state.leader)) continue;
        this.#senders.set(id, (this.#senders.get(id) ?? new Set<number>()).add(state.leader));
      }
    }
  }
}
