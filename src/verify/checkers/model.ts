import type { Operation } from '../history.ts';

/** How an object behaves when it is given one operation at a time. */
export interface Model<State = unknown, Step extends Operation = Operation<'action'>> {
  /** States are plain data, maps and sets included, and are never changed in place. */
  readonly initial: State;
  /**
   * The next state, or undefined if the operation cannot have had its result in this one. An
   * operation whose outcome is `unknown` has no result to judge.
   */
  step(state: State, operation: Step): State | undefined;
  /** Whether it leaves every state as it is. The search need not then try it in many places. */
  isRead?(operation: Step): boolean;
  /**
   * Names operations with unknown outcomes, alike if either could stand for the other in this
   * history. The search then tries only one of them. A name may hold only `until` some point in the
   * history, and the next from then on.
   */
  likeness?(history: readonly Step[]): (operation: Step) => { name: string; until?: number }[];
  /** Why this model cannot judge the operation, if it cannot. */
  objection?(operation: Step): string | undefined;
}

export type Models = Readonly<Record<string, Model>>;
