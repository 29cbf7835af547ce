import type { Operation } from '../history.ts';
import { Agenda } from './agenda.ts';
import { Configurations } from './configurations.ts';
import type { Model } from './model.ts';
import { Schedule, type Seated, type Window } from './schedule.ts';
import { States } from './states.ts';
import { groupUnknown, type Alike } from './unknown-outcomes.ts';

/** A search that passes one of these gives up. */
export interface Limits {
  /** Calls of the model and look-ups. Unlike time, they are the same on every machine. */
  readonly maxSteps: number;
  readonly maxMemoryBytes: number;
  readonly isOverdue?: (() => boolean) | undefined;
}

export type Ending = 'found' | 'none' | 'steps' | 'memory' | 'time';

/** A row holds these two, and then a bit for each seat whose operation has been placed. */
const POSITION = 0;
const STATE = 1;
const PLACED = 2;

/** What is tried from a configuration, in this order, and then the unknown outcomes. */
const DUE = 0;
const OPEN = 1;

const STEPS_BETWEEN_CHECKS = 2048;

/**
 * A depth-first search for an order that respects real time and the model. It places an operation
 * only when some deadline demands it, places reads as soon as they hold, and never goes on from a
 * configuration that can do no more than one it has seen.
 */
export class OrderSearch<State, Step extends Operation> {
  readonly states = new States<State>();
  readonly #model: Model<State, Step>;
  readonly #schedule: Schedule<Step>;
  readonly #unknown: readonly Alike<Step>[];
  /** By state: how many of those groups have been tried in it, and which it allows. */
  readonly #tried = new Map<number, { count: number; usable: Alike<Step>[] }>();
  readonly #unknownCount: number;
  readonly #goal: number;
  readonly #seen: Configurations;
  /** The configurations from which something is still to be tried, the furthest first. */
  readonly #agenda: Agenda;
  readonly #phases: number[] = [];
  /** How far back other orders are tried, before an unknown outcome is spent on a dead end. */
  readonly #patience: number;
  readonly #from: Int32Array;
  readonly #to: Int32Array;
  #furthest = 0;
  #calls = 0;
  #spentBytes = 0;

  /** Deadlines after `horizon` need not be met. */
  constructor(model: Model<State, Step>, windows: readonly Window<Step>[], horizon = Infinity) {
    this.#model = model;
    this.#schedule = new Schedule(windows.filter(({ deadline }) => deadline < Infinity));
    const unknown = windows.filter(({ deadline }) => deadline === Infinity).map(operationOf);
    this.#unknown =
      unknown.length > 0 ? groupUnknown(model, unknown, windows.map(operationOf)) : [];
    this.#unknownCount = unknown.length;
    this.#goal = this.#schedule.due.findLastIndex(({ deadline }) => deadline <= horizon) + 1;
    this.#patience = 2 * this.#schedule.seats.length;
    this.#agenda = new Agenda(this.#goal + this.#patience);
    const width = PLACED + Math.ceil(this.#schedule.seats.length / 32);
    this.#seen = new Configurations(width, 2 * this.#goal);
    this.#from = new Int32Array(width);
    this.#to = new Int32Array(width);
  }

  get steps(): number {
    return this.#calls + this.#seen.comparisons;
  }

  /** The first deadline that no order has met. */
  get stuck(): Window<Step> {
    return this.#schedule.due[this.#furthest]!;
  }

  run(starts: readonly State[], { maxSteps, maxMemoryBytes, isOverdue }: Limits): Ending {
    if (this.#goal === 0) return 'found';
    for (const state of starts) this.#reach(state, undefined, 0n);
    let nextCheck = 0;
    while (this.#furthest < this.#goal) {
      if (this.steps >= nextCheck) {
        if (this.steps >= maxSteps) return 'steps';
        if (this.#seen.bytes + this.states.bytes + this.#spentBytes > maxMemoryBytes)
          return 'memory';
        if (isOverdue?.()) return 'time';
        nextCheck = this.steps + STEPS_BETWEEN_CHECKS;
      }
      const id = this.#agenda.take();
      if (id < 0) return 'none';
      this.#expand(id);
    }
    return 'found';
  }

  #expand(id: number): void {
    const phase = this.#phases[id]!++;
    const spent = this.#seen.load(id, this.#from);
    const position = this.#from[POSITION]!;
    const state = this.states.all[this.#from[STATE]!]!;
    const due = this.#schedule.due[position]!;
    this.#calls++;
    if (phase === DUE) {
      this.#agenda.add(id, position + this.#patience);
      if (due.isOptional) this.#reach(state, due, spent);
      this.#place(state, due, spent);
    } else if (phase === OPEN) {
      if (this.#unknown.length > 0) this.#agenda.add(id, position);
      for (let seat = 0; seat < this.#schedule.seats.length; seat++) {
        this.#schedule.seek(position);
        const open = this.#schedule.seats[seat];
        if (!open || open.turn <= position || isPlaced(this.#from, seat)) continue;
        this.#place(state, open, spent);
      }
    } else this.#spend(state, due.deadline, spent);
  }

  #place(state: State, seated: Seated<Step>, spent: bigint): void {
    if (seated.isRead) return;
    const next = this.#step(state, seated.operation);
    if (next !== undefined) this.#reach(next, seated, spent);
  }

  /** All are reached before any is followed, so that none is reached by way of another. */
  #spend(state: State, deadline: number, spent: bigint): void {
    for (const { until, members } of this.#usableIn(state, deadline)) {
      this.#calls++;
      if (until < deadline) continue;
      const first = members.find(({ bit }) => ((spent >> bit) & 1n) === 0n);
      if (!first || first.from > deadline) continue;
      const next = this.#step(state, first.operation);
      if (next === undefined || next === state) continue;
      const known = this.#phases.length;
      this.#reach(next, undefined, spent | (1n << first.bit));
      if (this.#phases.length > known) this.#spentBytes += 16 + this.#unknownCount / 8;
    }
  }

  #usableIn(state: State, deadline: number): readonly Alike<Step>[] {
    const tried = this.#tried.get(this.#from[STATE]!) ?? { count: 0, usable: [] };
    this.#tried.set(this.#from[STATE]!, tried);
    for (; tried.count < this.#unknown.length; tried.count++) {
      const alike = this.#unknown[tried.count]!;
      if (alike.from > deadline) break;
      if (this.#step(state, alike.members[0]!.operation) === undefined) continue;
      tried.usable.push(alike);
      this.#spentBytes += 8;
    }
    return tried.usable;
  }

  /** Goes on from the loaded configuration, as far as reads and what has been placed allow. */
  #reach(state: State, placed: Seated<Step> | undefined, spent: bigint): void {
    const row = this.#to;
    const { due, seats, arrivals, arrived } = this.#schedule;
    for (let at = 0; at < row.length; at++) row[at] = this.#from[at]!;
    let position = row[POSITION]!;
    if (placed) flip(row, placed.seat);
    this.#schedule.seek(position);
    for (const seated of seats) {
      if (seated?.isRead && seated.turn >= position) this.#tryRead(state, seated);
    }
    while (isPlaced(row, due[position]!.seat)) {
      flip(row, due[position]!.seat);
      if (++position === this.#goal) break;
      for (let at = arrived[position - 1]!; at < arrived[position]!; at++) {
        if (arrivals[at]!.isRead) this.#tryRead(state, arrivals[at]!);
      }
    }
    this.#furthest = Math.max(this.#furthest, position);
    row[POSITION] = position;
    row[STATE] = this.states.idOf(state);
    const id = this.#seen.add(row, spent);
    if (id < 0) return;
    this.#phases.push(DUE);
    this.#agenda.add(id, position + this.#patience);
  }

  #tryRead(state: State, { seat, operation }: Seated<Step>): void {
    if (isPlaced(this.#to, seat)) return;
    if (this.#step(state, operation) !== undefined) flip(this.#to, seat);
  }

  #step(state: State, operation: Step): State | undefined {
    this.#calls++;
    return this.#model.step(state, operation);
  }
}

const isPlaced = (row: Int32Array, seat: number) =>
  (row[PLACED + (seat >> 5)]! & (1 << (seat & 31))) !== 0;

function flip(row: Int32Array, seat: number): void {
  row[PLACED + (seat >> 5)]! ^= 1 << (seat & 31);
}

const operationOf = <Step extends Operation>({ operation }: Window<Step>) => operation;
