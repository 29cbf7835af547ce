import { NO_NODE } from '../../model/ids.ts';

interface ElectionState {
  readonly epoch: number;
  readonly votedFor: number;
}

interface BallotBox {
  readonly election: ElectionState;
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
    this.#state = box.election;
  }

  get epoch(): number {
    return this.#state.epoch;
  }

  get hasVoted(): boolean {
    return this.#state.votedFor !== NO_NODE;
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
