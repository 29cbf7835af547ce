import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultSpan } from '../report/run-result.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import type { RealStage } from './real-stage.ts';

export const AIMS = ['random', 'leader', 'controller', 'coordinator'] as const;

export type AimName = (typeof AIMS)[number];

export interface Victim {
  readonly id: number;
  /** The `host:port` at which the run's clients reach it. */
  readonly address: string;
  /** Why it was chosen. It is `random` also if nobody could say who holds a role. */
  readonly aim: AimName;
}

/** One use of a fault. */
export interface Strike {
  readonly victim: Victim;
  readonly random: SeededRandom;
  /** How long after it has struck it is mended. */
  readonly durationMs: number;
}

export interface Harm {
  /** For the report. By default it is the victim. */
  readonly target?: string;
  /** The next fault waits for it. */
  mend?(): unknown;
}

/** Gives undefined if there was nothing to hit. If it throws, the run ends and could not tell. */
export type RealFault<Given extends Strike = Strike> = (
  strike: Given,
) => Harm | undefined | Promise<Harm | undefined>;

export interface NemesisPlan {
  readonly faults: ReadonlyMap<string, RealFault>;
  /** How many faults may be in force at once. */
  readonly overlap: number;
  /** A fault lasts up to this long, and the rest before the next up to half as long. */
  readonly maxFaultMs: number;
  aim(random: SeededRandom): Promise<Victim>;
}

const RUSH_MS = 40;
const AMBUSH_MS = 300;

/** Strikes with one fault after another, and mends each in its time. */
export class Nemesis {
  /** Those that found something to hit. */
  readonly spans: FaultSpan[] = [];
  readonly #stage: RealStage;
  readonly #plan: NemesisPlan;
  readonly #random: SeededRandom;
  /** Dealt like cards, so that a short run meets every kind. */
  #deck: string[] = [];

  constructor(stage: RealStage, plan: NemesisPlan) {
    this.#stage = stage;
    this.#plan = plan;
    this.#random = stage.random.fork();
  }

  /** Goes on until `ending` aborts, or aborts it if a fault throws. It settles with every fault mended. */
  async run(ending: AbortController): Promise<void> {
    const { faults, overlap, maxFaultMs } = this.#plan;
    const { signal } = ending;
    const rest = (ms: number) => sleep(ms, undefined, { signal }).catch(() => {});
    const strikeRepeatedly = async (random: SeededRandom) => {
      let hasHit = true;
      while (!signal.aborted) {
        await rest(maxFaultMs * (hasHit ? 0.1 + 0.4 * random.fraction() : 0.02));
        if (faults.size > 0 && !signal.aborted) hasHit = await this.#strike(random, signal, rest);
      }
    };
    const lanes = Array.from({ length: overlap }, () =>
      strikeRepeatedly(this.#random.fork()).finally(() => ending.abort()),
    );
    await Promise.allSettled(lanes);
    await Promise.all(lanes);
  }

  async #strike(random: SeededRandom, signal: AbortSignal, rest: (ms: number) => Promise<void>) {
    const [stage, plan] = [this.#stage, this.#plan];
    if (this.#deck.length === 0) this.#deck = this.#random.shuffle([...plan.faults.keys()]);
    const name = this.#deck.pop()!;
    const durationMs = Math.round(plan.maxFaultMs * random.pick([0.2, 1, 1]) * random.fraction());
    const victim = await plan.aim(random);
    // The fault falls within a commit if one comes, and else among a burst of operations.
    await stage.pace.nextCommit(AMBUSH_MS);
    stage.pace.rush(RUSH_MS);
    await rest(RUSH_MS * random.fraction());
    if (signal.aborted) return false;

    const startMs = stage.nowMs;
    const harm = await plan.faults.get(name)!({ victim, random, durationMs });
    if (!harm) return false;
    const role = victim.aim === 'random' ? '' : ` (${victim.aim})`;
    const span = { name, target: harm.target ?? `node ${victim.id}${role}`, startMs };
    this.spans.push(span);
    await rest(durationMs);
    await harm.mend?.();
    Object.assign(span, { endMs: stage.nowMs });
    return true;
  }
}
