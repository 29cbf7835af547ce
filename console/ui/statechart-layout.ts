/**
 * Places a chart's states, one level at a time, since dagre cannot end an edge at a box that holds
 * others. An arrow joins the two siblings that hold a transition's ends.
 */
import { Graph, layout, type EdgeLabel, type NodeLabel, type Point } from '@dagrejs/dagre';
import type { ChartState, ChartTransition, Statechart } from '../../src/model/statechart.ts';

export interface Box {
  readonly state: ChartState;
  /** Of its top left corner, within its parent. */
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
  readonly boxes: readonly Box[];
  readonly arrows: readonly Arrow[];
  /** Where the dot that points at its first state is. */
  readonly start?: Point;
  /** Where the arrows that apply in all its states begin. */
  readonly any?: Point;
}

export interface Arrow {
  readonly path: string;
  readonly label: string;
  readonly labelAt: Point;
  readonly transitions: readonly ChartTransition[];
}

const NAME_CHARACTER_WIDTH = 7.4;
const LABEL_CHARACTER_WIDTH = 5.6;
const LABEL_CHARACTERS = 24;
const PADDING = 12;
export const TITLE_HEIGHT = 28;
export const ANY_WIDTH = 34;
const START = '(start)';
const ANY = '(any)';

export const isWithin = (id: string, outer: string): boolean =>
  outer === '' || id === outer || id.startsWith(`${outer}.`);

function labelOf(transitions: readonly ChartTransition[]): string {
  const names = new Set(transitions.map(({ event, guard }) => event || (guard && `[${guard}]`)));
  const [first = '', ...others] = [...names].filter(Boolean);
  const shown =
    first.length > LABEL_CHARACTERS ? `${first.slice(0, LABEL_CHARACTERS - 1)}…` : first;
  return others.length > 0 ? `${shown} +${others.length}` : shown;
}

/** Straight at both ends, and rounded at each point between. */
function pathThrough(points: readonly Point[]): string {
  const curves = points.slice(1, -1).map(({ x, y }, at) => {
    const next = points[at + 2]!;
    return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
  });
  return `M${points[0]!.x},${points[0]!.y}${curves.join('')}L${points.at(-1)!.x},${points.at(-1)!.y}`;
}

function place(state: ChartState, all: readonly ChartTransition[], direction: 'TB' | 'LR'): Box {
  const nameWidth = state.name.length * NAME_CHARACTER_WIDTH + 2 * PADDING;
  const leaf = { state, x: 0, y: 0, width: nameWidth, height: TITLE_HEIGHT, boxes: [], arrows: [] };
  if (state.children.length === 0) return leaf;

  const graph = new Graph();
  const top = state.id ? TITLE_HEIGHT - PADDING / 2 : 0;
  graph.setGraph({
    rankdir: direction,
    nodesep: 18,
    edgesep: 12,
    ranksep: 22,
    marginx: PADDING,
    marginy: PADDING,
  });
  const children = state.children.map((child) => place(child, all, direction));
  for (const { state: child, width, height } of children)
    graph.setNode(child.id, { width, height });
  graph.setNode(START, { width: 8, height: 8 });

  const holderOf = (id: string) => state.children.find((child) => isWithin(id, child.id))?.id;
  const joins = new Map([[`${START} ${state.initial}`, [] as ChartTransition[]]]);
  for (const transition of all) {
    const from = transition.from === state.id ? ANY : holderOf(transition.from);
    const to = holderOf(transition.to);
    if (!from || !to || from === to) continue;
    if (from === ANY) graph.setNode(ANY, { width: ANY_WIDTH, height: 18 });
    joins.set(`${from} ${to}`, [...(joins.get(`${from} ${to}`) ?? []), transition]);
  }
  const edges = [...joins].map(([ends, transitions]) => {
    const [from, to] = ends.split(' ');
    const label = labelOf(transitions);
    const size = { width: label.length * LABEL_CHARACTER_WIDTH, height: label ? 12 : 0 };
    const edge: EdgeLabel = { ...size, labelpos: 'c' };
    graph.setEdge(from!, to!, edge);
    return { edge, label, transitions };
  });
  layout(graph);

  const { width, height } = graph.graph() as { width: number; height: number };
  const left = Math.max(0, nameWidth - width) / 2;
  const shift = ({ x = 0, y = 0 }: Partial<Point>) => ({ x: x + left, y: y + top });
  const centreOf = (id: string) => shift(graph.node(id) as NodeLabel);
  return {
    ...leaf,
    width: width + 2 * left,
    height: height + top,
    start: centreOf(START),
    any: graph.hasNode(ANY) ? centreOf(ANY) : undefined,
    boxes: children.map((box) => {
      const { x, y } = centreOf(box.state.id);
      return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
    }),
    arrows: edges.map(({ edge, label, transitions }) => ({
      path: pathThrough(edge.points!.map(shift)),
      label,
      labelAt: shift(edge),
      transitions,
    })),
  };
}

export const layOut = ({ root, transitions }: Statechart, direction: 'TB' | 'LR'): Box =>
  place(root, transitions, direction);
