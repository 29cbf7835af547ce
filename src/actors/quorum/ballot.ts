import { NO_NODE, type Uuid } from '../../model/ids.ts';
import { invariant } from '../../model/invariant.ts';

interface ElectionState {
  readonly epoch: number;
  readonly votedFor: number;
}

interface BallotBox {
  readonly election: ElectionState | undefined;
  readonly clusterId: Uuid;
  readonly metadataLogs: { readonly isInDoubt: boolean };
  saveElection(state: ElectionState): Promise<void>;
}

/** This node's epoch and vote. They change at once in memory; what rests on them waits for the disk. */
export class Ballot {
  readonly #box: BallotBox;
  readonly #fail: (error: unknown) => void;
  #state: ElectionState;
  #savesUnderWay = 0;

  constructor(box: BallotBox, fail: (error: unknown) => void) {
    this.#box = box;
    this.#fail = fail;
    invariant(box.election, 'a node that has lost its vote has become another voter');
    this.#state = box.election;
  }

  get epoch(): number {
    return this.#state.epoch;
  }

  get hasVoted(): boolean {
    return this.#state.votedFor !== NO_NODE;
  }

  /** Its data folder names a cluster, even if its metadata is gone. */
  get hasJoinedCluster(): boolean {
    return this.#box.clusterId !== '';
  }

  /** It stopped uncleanly, and has not caught up with a leader since. */
  get isInDoubt(): boolean {
    return this.#box.metadataLogs.isInDoubt;
  }

  get isSaved(): boolean {
    return this.#savesUnderWay === 0;
  }

  cast(epoch: number, votedFor: number, onSaved: () => void): void {
    this.#state = { epoch, votedFor };
    this.#savesUnderWay++;
    this.#box.saveElection(this.#state).then(() => {
      this.#savesUnderWay--;
      onSaved();
    }, this.#fail);
  }
}
