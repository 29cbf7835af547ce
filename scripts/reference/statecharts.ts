/** Draws a machine as a Mermaid state diagram: its states, and every transition that changes one. */
import type { AnyStateMachine } from 'xstate';
import { chartOf } from '../../src/actors/statechart.ts';
import type { ChartState, ChartTransition } from '../../src/model/statechart.ts';

const nameOf = (id: string) => id.replaceAll('.', '_') || 'any';

function drawStates(parent: ChartState, indent: string): string[] {
  const lines = [`${indent}[*] --> ${nameOf(parent.initial)}`];
  for (const state of parent.children) {
    const declaration = `${indent}state "${state.name}" as ${nameOf(state.id)}`;
    if (state.children.length === 0) lines.push(declaration);
    else lines.push(`${declaration} {`, ...drawStates(state, `${indent}  `), `${indent}}`);
  }
  return lines;
}

function drawTransition({ from, to, event, guard }: ChartTransition): string {
  const label = `${event} ${guard && `[${guard}]`}`.trim();
  return `  ${nameOf(from)} --> ${nameOf(to)}${label && `: ${label}`}`;
}

export function drawStatechart(machine: AnyStateMachine): string {
  const { root, transitions } = chartOf(machine);
  const any = transitions.some(({ from }) => from === '') ? ['  state "(any state)" as any'] : [];
  return [
    '```mermaid',
    'stateDiagram-v2',
    ...drawStates(root, '  '),
    ...any,
    ...new Set(transitions.map(drawTransition)),
    '```',
  ].join('\n');
}
