import type { Operation } from '../history.ts';

export interface Model<State, Step extends Operation> {
  /** States are plain data, and equal if their JSON is. */
  readonly initial: State;
  /** The next state, or undefined if the operation cannot have had its result in this one. */
  step(state: State, operation: Step): State | undefined;
}

export type Linearizability<Step> =
  | { readonly verdict: 'linearizable' | 'undecided' }
  /** The furthest that any order got: its last change of state, and what could not come next. */
  | { readonly verdict: 'violated'; readonly lastChange?: Step; readonly stuck: readonly Step[] };

interface Configuration<State, Step> {
  readonly state: State;
  /** A bit for each operation that has been placed. */
  readonly placed: bigint;
  readonly lastChange?: Step;
}

const deadlineOf = ({ outcome, completed = Infinity }: Operation) =>
  outcome === 'unknown' ? Infinity : completed;

/**
 * Searches for an order that respects real time and the model, and visits no configuration twice.
 * An operation with an unknown outcome may be placed anywhere after its invocation, or nowhere.
 */
export function linearize<State, Step extends Operation>(
  model: Model<State, Step>,
  operations: readonly Step[],
  maxConfigurations = 200_000,
): Linearizability<Step> {
  const steps = operations.map((operation, index) => ({ operation, bit: 1n << BigInt(index) }));
  const visited = new Set<string>();
  const stack: Configuration<State, Step>[] = [{ state: model.initial, placed: 0n }];
  let furthest = { deadline: -1, lastChange: undefined as Step | undefined, stuck: [] as Step[] };
  for (let current = stack.pop(); current; current = stack.pop()) {
    const { state, placed, lastChange } = current;
    const left = steps.filter(({ bit }) => !(placed & bit));
    const deadline = Math.min(...left.map(({ operation }) => deadlineOf(operation)));
    if (deadline === Infinity) return { verdict: 'linearizable' };
    const candidates = left.filter(({ operation }) => operation.invoked < deadline);
    if (deadline > furthest.deadline) {
      furthest = { deadline, lastChange, stuck: candidates.map(({ operation }) => operation) };
    }
    for (const { operation, bit } of candidates) {
      const next = model.step(state, operation);
      const key = `${placed | bit} ${JSON.stringify(next)}`;
      if (next === undefined || visited.has(key)) continue;
      if (visited.add(key).size > maxConfigurations) return { verdict: 'undecided' };
      const change = next === state ? lastChange : operation;
      stack.push({ state: next, placed: placed | bit, lastChange: change });
    }
  }
  return { verdict: 'violated', lastChange: furthest.lastChange, stuck: furthest.stuck };
}
