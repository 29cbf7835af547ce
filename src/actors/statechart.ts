/** From xstate's machines and snapshots to what can be drawn. */
import type { AnyStateMachine, AnyStateNode, StateValue } from 'xstate';
import type { ChartState, ChartTransition, Statechart } from '../model/statechart.ts';

const idOf = (state: AnyStateNode) => state.path.join('.');

function nameOfGuard(guard: unknown): string {
  if (typeof guard === 'string') return guard;
  const { name, guards } = guard as { name: 'and' | 'or' | 'not'; guards: unknown[] };
  const names = guards.map((each) => {
    const inner = nameOfGuard(each);
    return / (and|or) /.test(inner) ? `(${inner})` : inner;
  });
  return name === 'not' ? `not ${names[0]}` : names.join(` ${name} `);
}

/** Gives xstate's own events the names that the machine's source uses. */
export function nameOfEvent(type: string): string {
  const [, delay] = /^xstate\.after\.(\w+)/.exec(type) ?? [];
  return delay ? `after ${delay}` : type.replace(/^xstate\.(\w+).*/, '$1');
}

function describeState(state: AnyStateNode): ChartState {
  return {
    id: idOf(state),
    name: state.key,
    description: state.description ?? '',
    initial: state.type === 'compound' ? idOf(state.initial.target[0]!) : '',
    children: Object.values(state.states).map(describeState),
  };
}

function transitionsOf(state: AnyStateNode): ChartTransition[] {
  const own = [...[...state.transitions.values()].flat(), ...(state.always ?? [])];
  return [
    ...own
      .filter(({ target }) => target)
      .map(({ target, eventType, guard }) => ({
        from: idOf(state),
        to: idOf(target![0]!),
        event: nameOfEvent(eventType),
        guard: guard ? nameOfGuard(guard) : '',
      })),
    ...Object.values(state.states).flatMap(transitionsOf),
  ];
}

export function chartOf({ id, root }: AnyStateMachine): Statechart {
  return { name: id, root: describeState(root), transitions: transitionsOf(root) };
}

/** The id of the innermost state that a snapshot's `value` is in. No machine here has parallel states. */
export function stateIdOf(value: StateValue): string {
  if (typeof value === 'string') return value;
  const [key, inner] = Object.entries(value)[0]!;
  return `${key}.${stateIdOf(inner!)}`;
}
