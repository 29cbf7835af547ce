/** A machine as plain data, for drawing. A state's id is its path: `leader.serving`, or empty for the root. */
export interface Statechart {
  readonly name: string;
  readonly root: ChartState;
  /** Those that change the state. One from the root applies in any state. */
  readonly transitions: readonly ChartTransition[];
}

export interface ChartState {
  readonly id: string;
  readonly name: string;
  readonly description: string;
  /** The id of the child that is entered first. Empty if there is none. */
  readonly initial: string;
  readonly children: readonly ChartState[];
}

export interface ChartTransition {
  readonly from: string;
  readonly to: string;
  /** Empty if it is taken as soon as its guard holds. */
  readonly event: string;
  /** Empty if it has none. */
  readonly guard: string;
}
