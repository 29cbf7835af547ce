import type { Voter } from '../model/cluster.ts';
import type { Uuid } from '../model/ids.ts';
import type { NodeAddress } from '../model/setting-types.ts';
import { hasMajority, type Member } from './majority.ts';

/** One round of votes or pre-votes. */
export class Election {
  readonly #voters: readonly Voter[];
  readonly #founders: readonly NodeAddress[];
  /** The disk with which each node voted. */
  readonly #grants = new Map<number, Uuid>();
  readonly #inDoubt = new Set<number>();

  /** With no voters in the log yet, the election founds a cluster. */
  constructor(voters: readonly Voter[], founders: readonly NodeAddress[]) {
    this.#voters = voters;
    this.#founders = founders;
  }

  includes(nodeId: number): boolean {
    return (this.#isFounding ? this.#founders : this.#voters).some(({ id }) => id === nodeId);
  }

  grant({ id, diskId }: Member, isInDoubt = false): void {
    this.#grants.set(id, diskId);
    if (isInDoubt) this.#inDoubt.add(id);
  }

  /**
   * Founding takes every first voter. A majority would let two wiped nodes start a second cluster,
   * while any node that holds a record refuses a candidate with an empty log.
   */
  get isWon(): boolean {
    if (this.#isFounding) return this.#founders.every(({ id }) => this.#grants.has(id));
    const voters = this.#voters;
    // One in doubt may have lost a committed batch. It counts once no voter has a longer log to show.
    const isUnanimous = voters.every(({ id }) => this.#grants.has(id));
    return hasMajority(
      voters,
      ({ id, diskId }) =>
        this.#grants.get(id) === diskId && (isUnanimous || !this.#inDoubt.has(id)),
    );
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
