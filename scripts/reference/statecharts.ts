/** Draws a machine as a Mermaid state diagram: its states, and every transition that changes one. */
import type { AnyStateMachine, AnyStateNode } from 'xstate';

const idOf = (state: AnyStateNode) => state.path.join('_');

function nameOfGuard(guard: unknown): string {
  if (typeof guard === 'string') return guard;
  const { name, guards } = guard as { name: 'and' | 'or' | 'not'; guards: unknown[] };
  const names = guards.map(nameOfGuard);
  return name === 'not' ? `not ${names[0]}` : names.join(` ${name} `);
}

function nameOfEvent(type: string): string {
  const [, delay] = /^xstate\.after\.(\w+)/.exec(type) ?? [];
  return delay ? `after ${delay}` : type.replace(/^xstate\.(done|error).*/, '$1');
}

function drawStates(parent: AnyStateNode, indent: string): string[] {
  const lines = [`${indent}[*] --> ${idOf(parent.initial.target[0]!)}`];
  for (const state of Object.values(parent.states)) {
    const declaration = `${indent}state "${state.key}" as ${idOf(state)}`;
    if (state.type !== 'compound') lines.push(declaration);
    else lines.push(`${declaration} {`, ...drawStates(state, `${indent}  `), `${indent}}`);
  }
  return lines;
}

function drawTransitions(state: AnyStateNode): string[] {
  const own = [...[...state.transitions.values()].flat(), ...(state.always ?? [])];
  const lines = own.flatMap(({ target, eventType, guard }) => {
    if (!target) return [];
    const label = [nameOfEvent(eventType), guard && `[${nameOfGuard(guard)}]`].filter(Boolean);
    return `  ${idOf(state) || 'any'} --> ${idOf(target[0]!)}${label.length > 0 ? `: ${label.join(' ')}` : ''}`;
  });
  return [...new Set(lines), ...Object.values(state.states).flatMap(drawTransitions)];
}

export function drawStatechart({ root }: AnyStateMachine): string {
  const transitions = drawTransitions(root);
  const any = transitions.some((line) => line.startsWith('  any '))
    ? ['  state "(any state)" as any']
    : [];
  return [
    '```mermaid',
    'stateDiagram-v2',
    ...drawStates(root, '  '),
    ...any,
    ...transitions,
    '```',
  ].join('\n');
}
