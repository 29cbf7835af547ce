import type { Operation } from '../history.ts';

/** An operation, and the time in which it can take effect. */
export interface Window<Step extends Operation> {
  readonly operation: Step;
  /** `Infinity` if it may take effect at any time after its invocation. */
  readonly deadline: number;
  /** It may also have had no effect. */
  readonly isOptional: boolean;
  readonly isRead: boolean;
}

export interface Seated<Step extends Operation> extends Window<Step> {
  /** No two open operations share one, so a few bits can say which of them have been placed. */
  readonly seat: number;
  readonly predecessor: Seated<Step> | undefined;
  /** The position at which it is due. */
  turn: number;
}

/**
 * Which operations are open at each deadline, for a search that moves back and forth in time.
 * A position counts the deadlines that have passed.
 */
export class Schedule<Step extends Operation> {
  /** In the order of their deadlines. */
  readonly due: Seated<Step>[] = [];
  /** In the order of their invocation. */
  readonly arrivals: Seated<Step>[] = [];
  /** For each position, how many have been invoked. */
  readonly arrived: number[] = [];
  /** The last to have taken each seat, at the position of the last `seek`. */
  readonly seats: (Seated<Step> | undefined)[] = [];
  #seated = 0;

  /** Takes them in the order of their invocation. */
  constructor(windows: readonly Window<Step>[]) {
    const free: Seated<Step>[] = [];
    /** The next to be due is last. */
    const open: Seated<Step>[] = [];
    const passDeadlines = (now: number) => {
      while (open.length > 0 && open[open.length - 1]!.deadline < now) {
        const passed = open.pop()!;
        passed.turn = this.due.push(passed) - 1;
        this.arrived.push(this.arrivals.length);
        free.push(passed);
      }
    };
    for (const { operation, deadline, isOptional, isRead } of windows) {
      passDeadlines(operation.invoked);
      const predecessor = free.pop();
      const seat = predecessor?.seat ?? this.seats.push(undefined) - 1;
      const seated = { operation, deadline, isOptional, isRead, seat, predecessor, turn: 0 };
      this.arrivals.push(seated);
      let at = open.length;
      for (; at > 0 && open[at - 1]!.deadline <= deadline; at--) open[at] = open[at - 1]!;
      open[at] = seated;
    }
    passDeadlines(Infinity);
  }

  seek(position: number): void {
    const wanted = this.arrived[position]!;
    while (this.#seated < wanted) {
      const arrival = this.arrivals[this.#seated++]!;
      this.seats[arrival.seat] = arrival;
    }
    while (this.#seated > wanted) {
      const arrival = this.arrivals[--this.#seated]!;
      this.seats[arrival.seat] = arrival.predecessor;
    }
  }
}
