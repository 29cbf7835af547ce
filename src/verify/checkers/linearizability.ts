import type { Operation } from '../history.ts';
import type { Model } from './model.ts';
import { OrderSearch, type Ending, type Limits } from './order-search.ts';
import type { Window } from './schedule.ts';

export type { Model } from './model.ts';

export const DEFAULT_LIMITS: Limits = { maxSteps: 200_000_000, maxMemoryBytes: 1 << 30 };

export interface Proof<Step> {
  readonly operations: readonly Step[];
  /** If not, they are only the end of a proof that is long, or could not be shrunk in time. */
  readonly isWhole: boolean;
}

export type Linearizability<Step> =
  | { readonly verdict: 'linearizable' }
  | { readonly verdict: 'undecided'; readonly limit: Exclude<Ending, 'found' | 'none'> }
  /** Finds the fewest operations that no order explains, whatever those around them did. */
  | { readonly verdict: 'violated'; prove(): Proof<Step> };

/** All the searches for one proof share these. */
const MAX_PROOF_STEPS = 5_000_000;
const FIRST_PROOF_WINDOW = 16;
const MAX_PROOF_LENGTH = 16;

/**
 * Takes the operations on one object, in the order of their invocation. One with an unknown outcome
 * may be placed anywhere after its invocation, or nowhere.
 */
export function linearize<State, Step extends Operation>(
  model: Model<State, Step>,
  operations: readonly Step[],
  limits: Limits = DEFAULT_LIMITS,
): Linearizability<Step> {
  const windows: Window<Step>[] = [];
  for (const operation of operations) {
    const isOptional = operation.outcome === 'unknown';
    const isRead = model.isRead?.(operation) ?? false;
    const deadline = isOptional ? Infinity : operation.completed!;
    if (!isOptional || !isRead) windows.push({ operation, deadline, isOptional, isRead });
  }
  const search = new OrderSearch(model, windows);
  const ending = search.run([model.initial], limits);
  if (ending === 'found') return { verdict: 'linearizable' };
  if (ending !== 'none') return { verdict: 'undecided', limit: ending };
  const { stuck, states } = search;
  return { verdict: 'violated', prove: () => prove(model, windows, stuck, states.all, limits) };
}

/**
 * To drop a write would make its readers look wrong, so an operation that is left out of the proof is
 * only doubted: it may or may not have taken effect, in its own time, with any result. The search
 * goes back until the recent operations fail from every state that the object can have been in, and
 * then doubts as many of them as it can.
 */
function prove<State, Step extends Operation>(
  model: Model<State, Step>,
  all: readonly Window<Step>[],
  stuck: Window<Step>,
  everyState: readonly State[],
  limits: Limits,
): Proof<Step> {
  const horizon = stuck.deadline;
  const windows = all.filter(({ operation }) => operation.invoked <= horizon);
  const firm = windows.filter(({ isOptional }) => !isOptional);
  let stepsLeft = MAX_PROOF_STEPS;

  /** Gives a test of whether the last so many fail, when only some of them are trusted. */
  const lookBack = (count: number) => {
    const isAll = count >= firm.length;
    const since = isAll ? -Infinity : firm.at(-count)!.operation.invoked;
    const recent = windows.filter(({ deadline }) => deadline >= since);
    return (trusted: readonly Window<Step>[]) => {
      const kept = new Set(trusted);
      const tried = recent
        .filter((one) => kept.has(one) || !one.isRead)
        .map((one) => (kept.has(one) || one.isOptional ? one : doubted(one)));
      const search = new OrderSearch(model, tried, horizon);
      const starts = isAll ? [model.initial] : everyState;
      const ending = search.run(starts, { ...limits, maxSteps: stepsLeft });
      const isDecided = ending === 'none' || ending === 'found';
      stepsLeft = isDecided ? stepsLeft - search.steps - recent.length : 0;
      return ending === 'none';
    };
  };

  let count = FIRST_PROOF_WINDOW;
  while (count < firm.length && stepsLeft > 0 && !lookBack(count)(firm.slice(-count))) count *= 2;
  const fails = lookBack(count);
  let proof = firm.slice(-count);
  for (let size = proof.length; size > 1 && stepsLeft > 0;) {
    size = Math.ceil(size / 2);
    for (let at = 0; at < proof.length && stepsLeft > 0;) {
      const rest = proof.toSpliced(at, size);
      if (fails(rest)) proof = rest;
      else at += size;
    }
  }
  const last = proof.filter((one) => one.operation !== stuck.operation).slice(1 - MAX_PROOF_LENGTH);
  const operations = [...last, stuck].map(({ operation }) => operation);
  operations.sort((left, right) => left.invoked - right.invoked);
  return { operations, isWhole: stepsLeft > 0 && proof.length <= MAX_PROOF_LENGTH };
}

const doubted = <Step extends Operation>({ operation, deadline }: Window<Step>): Window<Step> => ({
  operation: Object.assign({}, operation, { outcome: 'unknown', output: undefined }),
  deadline,
  isOptional: true,
  isRead: false,
});
