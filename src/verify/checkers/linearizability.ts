import type { Operation } from '../history.ts';
import type { Model } from './model.ts';
import { OrderSearch, type Ending, type Limits } from './order-search.ts';
import type { Window } from './schedule.ts';

export type { Model } from './model.ts';

export const DEFAULT_LIMITS: Limits = { maxSteps: 200_000_000, maxMemoryBytes: 1 << 30 };

export type Linearizability<Step> =
  | { readonly verdict: 'linearizable' }
  | { readonly verdict: 'undecided'; readonly limit: Exclude<Ending, 'found' | 'none'> }
  /** Finds the fewest operations that no order explains, whatever those around them did. */
  | { readonly verdict: 'violated'; prove(): Step[] };

/** All the searches for one proof share these. */
const MAX_PROOF_STEPS = 5_000_000;
const FIRST_PROOF_WINDOW = 16;
const MAX_UNSHRUNK_PROOF = 12;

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
): Step[] {
  const horizon = stuck.deadline;
  const windows = all.filter(({ operation }) => operation.invoked <= horizon);
  const firm = windows.filter(({ isOptional }) => !isOptional);
  let stepsLeft = MAX_PROOF_STEPS;

  const fails = (trusted: readonly Window<Step>[], count: number) => {
    if (stepsLeft <= 0) return false;
    const kept = new Set(trusted);
    const since = count < firm.length ? firm.at(-count)!.operation.invoked : -Infinity;
    const recent = windows
      .filter((one) => one.deadline >= since && (kept.has(one) || !one.isRead))
      .map((one) => (kept.has(one) || one.isOptional ? one : doubted(one)));
    const search = new OrderSearch(model, recent, horizon);
    const starts = count < firm.length ? everyState : [model.initial];
    const ending = search.run(starts, { ...limits, maxSteps: stepsLeft });
    stepsLeft -= search.steps + windows.length;
    return ending === 'none';
  };

  let count = FIRST_PROOF_WINDOW;
  while (count < firm.length && !fails(firm.slice(-count), count)) count *= 2;
  let proof = firm.slice(-count);
  for (let size = proof.length; size > 1 && stepsLeft > 0;) {
    size = Math.ceil(size / 2);
    for (let at = 0; at < proof.length && stepsLeft > 0;) {
      const rest = proof.toSpliced(at, size);
      if (fails(rest, count)) proof = rest;
      else at += size;
    }
  }
  const operations = proof.map(({ operation }) => operation);
  if (stepsLeft > 0) return operations;
  const nearest = operations.filter((one) => one !== stuck.operation).slice(1 - MAX_UNSHRUNK_PROOF);
  return [...nearest, stuck.operation].sort((left, right) => left.invoked - right.invoked);
}

const doubted = <Step extends Operation>({ operation, deadline }: Window<Step>): Window<Step> => ({
  operation: { ...operation, outcome: 'unknown', output: undefined },
  deadline,
  isOptional: true,
  isRead: false,
});
