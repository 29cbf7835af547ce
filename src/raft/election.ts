import type { Voter } from '../model/cluster.ts';
import type { Uuid } from '../model/ids.ts';
import type { LogPosition } from '../model/log.ts';
import type { NodeAddress } from '../model/setting-types.ts';
import { isMajority, type Member } from './majority.ts';

/** Positive if a log that ends at `a` is more up to date than one that ends at `b`. */
export const comparePositions = (a: LogPosition, b: LogPosition): number =>
  a.epoch - b.epoch || a.endOffset - b.endOffset;

/** One round of votes or pre-votes. */
export class Election {
  readonly #voters: readonly Voter[];
  readonly #founders: readonly NodeAddress[];
  /** The disk with which each node voted. */
  readonly #grants = new Map<number, Uuid>();

  /** With no voters in the log yet, the election founds a cluster. */
  constructor(voters: readonly Voter[], founders: readonly NodeAddress[]) {
    this.#voters = voters;
    this.#founders = founders;
  }

  includes(nodeId: number): boolean {
    return (this.#isFounding ? this.#founders : this.#voters).some(({ id }) => id === nodeId);
  }

  grant({ id, diskId }: Member): void {
    this.#grants.set(id, diskId);
  }

  /**
   * Founding takes every first voter. A majority would let two wiped nodes start a second cluster,
   * while any node that holds a record refuses a candidate with an empty log.
   */
  get isWon(): boolean {
    if (this.#isFounding) return this.#founders.every(({ id }) => this.#grants.has(id));
    const granted = this.#voters.filter(({ id, diskId }) => this.#grants.get(id) === diskId);
    return isMajority(granted.length, this.#voters);
  }

  /** The voters of the cluster that this election founded, with the disks that they voted from. */
  get foundingVoters(): Voter[] | undefined {
    if (!this.#isFounding) return undefined;
    return this.#founders.map(({ id, address }) => ({
      id,
      address,
      diskId: this.#grants.get(id)!,
    }));
  }

  get #isFounding(): boolean {
    return this.#voters.length === 0;
  }
}
