import { invariant } from '../../model/invariant.ts';
import type { Clock } from '../../platform/ports.ts';
import { EventQueue } from './event-queue.ts';

/** What an event returns if it settled no promise, so that the next may follow it at once. */
export const QUIET = Symbol('quiet');

/** The clock of one run of one process. All that the process does is an event on it. */
export interface SimulatedClock extends Clock {
  /** For input from the disk or the network. Unlike a timer, it may come within a millisecond. */
  after(delayMs: number, callback: () => unknown): void;
  /** Holds every event until `resume`. */
  pause(): void;
  resume(): void;
  /** Drops every event, for good. */
  kill(): void;
  /** Moves the wall clock only. */
  jump(byMs: number): void;
}

interface Process {
  state: 'running' | 'paused' | 'dead';
  readonly held: Event[];
}

interface Event {
  atMs: number;
  rank: number;
  readonly deferred: boolean;
  readonly process: Process;
  /** Undefined once cancelled. */
  callback: (() => unknown) | undefined;
}

const START_OF_TIME_MS = Date.UTC(2030, 0, 1);
/** Time moves in steps, so that several inputs can arrive in one turn, as they do under load. */
const STEPS_PER_MS = 8;
const FIRST_DEFERRED_RANK = 2 ** 48;
const EVENTS_BETWEEN_YIELDS = 4096;
const USUAL_MAX_EVENTS = 3_000_000;

/** Simulated time: runs one event at a time, and lets all promise callbacks run between two events. */
export class Scheduler {
  /** A run that takes more is taken to be stuck. */
  maxEvents = USUAL_MAX_EVENTS;
  readonly #queue = new EventQueue<Event>();
  readonly #ownClock = this.clock();
  #nowMs = 0;
  #nextRank = 0;
  #running = false;
  #failure: { readonly error: unknown } | undefined;

  get nowMs(): number {
    return this.#nowMs;
  }

  clock(): SimulatedClock {
    const process: Process = { state: 'running', held: [] };
    let wallOffsetMs = START_OF_TIME_MS;
    const schedule = (delayMs: number, callback: () => unknown, deferred = false) =>
      this.#enqueue({ atMs: 0, rank: 0, deferred, process, callback }, delayMs);
    return {
      now: () => Math.floor(wallOffsetMs + this.#nowMs),
      monotonicMs: () => this.#nowMs,
      setTimeout: (callback, delayMs) => schedule(delayMs >= 1 ? delayMs : 1, callback),
      clearTimeout(timer) {
        if (timer) (timer as Event).callback = undefined;
      },
      defer: (callback) => void schedule(0, callback, true),
      after: (delayMs, callback) => void schedule(delayMs, callback),
      pause() {
        if (process.state === 'running') process.state = 'paused';
      },
      resume: () => {
        if (process.state !== 'paused') return;
        process.state = 'running';
        for (const event of process.held.splice(0)) this.#enqueue(event, 0);
      },
      kill() {
        process.state = 'dead';
      },
      jump(byMs) {
        wallOffsetMs += byMs;
      },
    };
  }

  /** An event of the world outside, which no pause or crash touches. */
  after(delayMs: number, callback: () => unknown): void {
    this.#ownClock.after(delayMs, callback);
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  /** Makes `run` reject before the next event. The first failure is the one reported. */
  fail(error: unknown): void {
    this.#failure ??= { error };
  }

  /** Drives simulated time until `work` settles. Rejects if an event throws, or it never can settle. */
  async run<Value>(work: Promise<Value>): Promise<Value> {
    invariant(!this.#running, 'one run drives a scheduler at a time');
    this.#running = true;
    let settled = false;
    const settle = () => (settled = true);
    work.then(settle, settle);
    await this.#drive(() => settled);
    this.#running = false;
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
    return work;
  }

  #drive(isDone: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const resolved = Promise.resolve();
      let events = 0;
      // A tick that is queued from a microtask runs only once no microtask is left.
      const stepWhenIdle = () => process.nextTick(step);
      const step = () => {
        if (this.#failure || isDone()) return resolve();
        try {
          if (++events > this.maxEvents) throw this.#stuck(`${this.maxEvents} events ran`);
          while (this.#runNextEvent() === QUIET);
        } catch (error) {
          this.fail(error);
        }
        if (events % EVENTS_BETWEEN_YIELDS === 0) setImmediate(step);
        else void resolved.then(stepWhenIdle);
      };
      void resolved.then(stepWhenIdle);
    });
  }

  #runNextEvent(): unknown {
    for (let event = this.#queue.take(); event; event = this.#queue.take()) {
      const { callback, process } = event;
      if (!callback || process.state === 'dead') continue;
      this.#nowMs = event.atMs;
      if (process.state === 'running') return callback();
      process.held.push(event);
    }
    throw this.#stuck('no event is left');
  }

  #enqueue(event: Event, delayMs: number): Event {
    event.atMs = this.#nowMs + Math.ceil(delayMs * STEPS_PER_MS) / STEPS_PER_MS;
    event.rank = this.#nextRank++ + (event.deferred ? FIRST_DEFERRED_RANK : 0);
    this.#queue.add(event);
    return event;
  }

  #stuck(why: string): Error {
    return new Error(`The work has not finished at ${this.#nowMs} ms, and ${why}.`);
  }
}
