import { KeelsonError } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Peers } from '../peers/peers.ts';
import { isMajority } from '../raft/majority.ts';

/**
 * The nodes that turned out to belong to another cluster. Either side of such a meeting may be the
 * one with the wrong data folder. This node is, if it is alone against most of its configured voters.
 */
export class Foreigners {
  readonly #settings: NodeSettings;
  readonly #nodeIds = new Set<number>();

  constructor(settings: NodeSettings) {
    this.#settings = settings;
  }

  /** Returns the reason for this node to stop, if there now is one. */
  meet(nodeId: number, clusterId: Uuid, peers: Peers): KeelsonError | undefined {
    const {
      'node.id': ownId,
      'controller.quorum.voters': voters,
      'log.dirs': folder,
    } = this.#settings;
    this.#nodeIds.add(nodeId);
    const others = voters.filter(({ id }) => id !== ownId);
    const foreign = others.filter(({ id }) => this.#nodeIds.has(id));
    const isAlone = [...peers.channels('control')].length === 0;
    if (!isAlone || !isMajority(foreign.length, others)) return undefined;
    const message = `The data folder ${folder} belongs to another cluster than the nodes in controller.quorum.voters, whose cluster is ${clusterId}.`;
    return new KeelsonError('DATA_FOLDER_UNUSABLE', message);
  }

  forget(nodeId: number): void {
    this.#nodeIds.delete(nodeId);
  }
}
