/** Members and jobs come and go: each of their lives is a process that ends, crashes or stalls. */
import { once } from 'node:events';
import { KeelsonError } from '../../model/errors.ts';
import { sleep } from '../../model/sleep.ts';
import { ClientProcess } from './client-process.ts';
import type { Pace } from './pace.ts';
import type { Target } from './records.ts';
import type { Stub } from './stub.ts';
import { orRefusal } from './recorder.ts';
import { Worker } from './worker.ts';
import type { Role } from './workload.ts';

/** Short, so that a member lapses and a transaction times out several times in a run. */
export const SESSION_MS = 1200;
const MAX_LIFE_MS = 7000;
const MAX_THINK_MS = 60;
const MAX_BACK_OFF_MS = 300;
const DAWDLE_CHANCE = 0.08;
const GIVE_UP_CHANCE = 0.1;
const STRAGGLE_CHANCE = 0.04;

export class Life extends Worker {
  /** The same in all lives of one role. */
  readonly lineage: string;
  readonly process: ClientProcess;
  readonly #pace: Pace;
  readonly #retirement = new AbortController();

  constructor(parent: Worker, number: number, pace: Pace) {
    const straggles = () => pace.isFaulty && parent.random.chance(STRAGGLE_CHANCE);
    const process = new ClientProcess(parent.host, straggles);
    super(`${parent.name}-${number}`, process.host, parent.history);
    this.lineage = parent.name;
    this.process = process;
    this.#pace = pace;
  }

  /** Aborts when it is asked to end. */
  get signal(): AbortSignal {
    return this.#retirement.signal;
  }

  /** A call that outwaits the session would cost the member its partitions every time. */
  override stub(): Stub {
    return super.stub(undefined, this.random.pick([0.1, 0.5, 0.8]) * SESSION_MS);
  }

  /** True now and then, but never once the faults have ended. */
  slips(chance: number): boolean {
    return this.#pace.isFaulty && this.random.chance(chance);
  }

  /** Waits before its next step. False once it is asked to end. */
  async next(maxThinkMs = MAX_THINK_MS): Promise<boolean> {
    await this.#pace.think(maxThinkMs);
    await this.process.running();
    return !this.signal.aborted;
  }

  override async call<Value>(method: string, action: Promise<Value>) {
    const result = await super.call(method, action);
    if (result instanceof KeelsonError && result.retriable) await this.#backOff();
    return result;
  }

  #backOff(): Promise<void> {
    return this.sleep(MAX_BACK_OFF_MS * this.random.fraction());
  }

  /** Now and then, the work on some records takes longer than a session. */
  async dawdle(): Promise<void> {
    if (this.slips(DAWDLE_CHANCE)) await this.sleep(SESSION_MS * (1 + this.random.fraction()));
  }

  announceCommit(): void {
    this.#pace.announceCommit();
  }

  sleep(durationMs: number): Promise<void> {
    return sleep(this.host.clock, durationMs);
  }

  /** Sends a call again, as a stub is told to, until it has a definite outcome or it gives up. */
  async insist<Value>(send: () => Promise<Value>): Promise<Value> {
    let mayHaveHappened = false;
    for (;;) {
      const result = await orRefusal(send());
      if (!(result instanceof KeelsonError)) return result;
      const { code, message, outcome, retriable } = result;
      mayHaveHappened ||= outcome === 'unknown';
      if (retriable) await this.#backOff();
      if (retriable && !this.signal.aborted && !this.slips(GIVE_UP_CHANCE)) continue;
      // A successor hides what became of an earlier attempt. Any other refusal covers them all.
      const isHidden = mayHaveHappened && (retriable || code === 'PRODUCER_FENCED');
      throw new KeelsonError(code, message, isHidden ? 'unknown' : outcome);
    }
  }

  retire(): void {
    void this.process.running().then(() => this.#retirement.abort());
  }
}

export type Living = (life: Life, targets: readonly Target[]) => Promise<void>;

/** Runs one life after another, each of a kind drawn from these, to the end of the faults or the run. */
export const lives =
  (kinds: readonly Living[], until: 'healed' | 'drained' = 'drained'): Role =>
  async (worker, targets, pace) => {
    const { random } = worker;
    const goesOn = () => (until === 'healed' ? pace.isFaulty : !pace.isOver);
    const endings = [];
    for (let number = 1; goesOn(); number++) {
      const life = new Life(worker, number, pace);
      const ended = random
        .pick(kinds)(life, targets)
        .then(() => life.client.close());
      let hasEnded = false;
      const spell = (durationMs: number) =>
        Promise.race([ended.then(() => (hasEnded = true)), once(pace.signal(durationMs), 'abort')]);

      await spell(MAX_LIFE_MS * random.fraction());
      while (!pace.isFaulty && goesOn() && !hasEnded) await spell(MAX_LIFE_MS);
      // It is caught in the midst of a commit, if one comes.
      if (pace.isFaulty) await pace.nextCommit(MAX_BACK_OFF_MS);
      if (pace.isFaulty) await spell(20 * random.fraction());
      const fate = pace.isFaulty ? random.pick(['end', 'crash', 'stall', 'stall']) : 'end';
      if (fate === 'crash') life.process.kill();
      else if (fate === 'end') {
        life.retire();
        await ended;
      } else {
        // Its successor starts meanwhile, so it wakes as a zombie, and carries on for a while.
        const haunt = async () => {
          await life.process.freeze(2.5 * SESSION_MS * random.fraction());
          await Promise.race([ended, life.sleep(SESSION_MS)]);
          life.retire();
          await ended;
        };
        endings.push(haunt());
      }
      if (goesOn()) await pace.think();
    }
    await Promise.all(endings);
  };
