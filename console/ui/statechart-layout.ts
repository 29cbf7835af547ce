/**
 * Places a chart's states, one level at a time, since dagre cannot end an edge at a box that holds
 * others. An arrow joins the two siblings that hold a transition's ends.
 */
import { Graph, layout, type EdgeLabel, type Point } from '@dagrejs/dagre';
import type { ChartState, ChartTransition, Statechart } from '../../src/model/statechart.ts';
import { routeEdges, type Placed } from './statechart-routes.ts';

export interface Box {
  readonly state: ChartState;
  /** Of its top left corner, within its parent. */
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
  readonly boxes: readonly Box[];
  readonly arrows: readonly Arrow[];
  /** Where the arrows that apply in all its states begin. */
  readonly any?: Point | undefined;
}

export interface Arrow {
  readonly path: string;
  readonly lines: readonly string[];
  readonly labelAt: Point;
  readonly transitions: readonly ChartTransition[];
}

const NAME_CHARACTER_WIDTH = 7.4;
const LABEL_CHARACTER_WIDTH = 5.2;
const LINE_CHARACTERS = 14;
const PADDING = 10;
export const LINE_HEIGHT = 12;
export const TITLE_HEIGHT = 28;
export const ANY_SIZE = { width: 34, height: 18 };
/** The room to the left of a first state, for the dot that points at it. */
export const START_WIDTH = 20;
const ANY = '(any)';

export const isWithin = (id: string, outer: string): boolean =>
  outer === '' || id === outer || id.startsWith(`${outer}.`);

/** The first event or guard, and how many more there are, on at most two short lines. */
function labelOf(transitions: readonly ChartTransition[]): string[] {
  const names = transitions.map(({ event, guard }) => event || (guard && `[${guard}]`));
  const [first = '', ...others] = new Set(names.filter(Boolean));
  const lines: string[] = [];
  for (const word of first.split(/(?=[A-Z ])/).filter(Boolean)) {
    if (lines.length > 0 && (lines.at(-1) + word).length <= LINE_CHARACTERS)
      lines.push(lines.pop() + word);
    else lines.push(word);
  }
  const tail = `${lines.splice(2).length > 0 ? '…' : ''}${others.length > 0 ? ` +${others.length}` : ''}`;
  return lines.map((line, at) => (at === lines.length - 1 ? line + tail : line));
}

function joinsOf(state: ChartState, all: readonly ChartTransition[]) {
  const holderOf = (id: string) => state.children.find((child) => isWithin(id, child.id))?.id;
  const joins = new Map<string, { from: string; to: string; transitions: ChartTransition[] }>();
  for (const transition of all) {
    const to = holderOf(transition.to);
    // One that an outer state takes is also drawn beside the state that it leads to.
    const isFromAny =
      transition.from === state.id || (to === transition.to && isWithin(state.id, transition.from));
    const from = isFromAny ? ANY : holderOf(transition.from);
    if (!from || !to || from === to) continue;
    const transitions = [...(joins.get(`${from} ${to}`)?.transitions ?? []), transition];
    joins.set(`${from} ${to}`, { from, to, transitions });
  }
  return [...joins.values()];
}

function place(state: ChartState, all: readonly ChartTransition[]): Box {
  const nameWidth = state.name.length * NAME_CHARACTER_WIDTH + 2 * PADDING;
  const leaf = { state, x: 0, y: 0, width: nameWidth, height: TITLE_HEIGHT, boxes: [], arrows: [] };
  if (state.children.length === 0) return leaf;

  const graph = new Graph();
  graph.setGraph({ nodesep: 14, edgesep: 8, ranksep: 36, marginx: PADDING, marginy: PADDING });
  const children = state.children.map((child) => place(child, all));
  const indentOf = (id: string) => (id === state.initial ? START_WIDTH : 0);
  for (const {
    state: { id },
    width,
    height,
  } of children)
    graph.setNode(id, { width: width + indentOf(id), height });
  const joins = joinsOf(state, all).map((join) => {
    const lines = labelOf(join.transitions);
    const width = Math.max(0, ...lines.map(({ length }) => length)) * LABEL_CHARACTER_WIDTH;
    const edge: EdgeLabel = { width, height: lines.length * LINE_HEIGHT, labelpos: 'c' };
    if (join.from === ANY) graph.setNode(ANY, { ...ANY_SIZE });
    graph.setEdge(join.from, join.to, edge);
    return { ...join, lines, edge };
  });
  layout(graph);

  const { width, height } = graph.graph() as { width: number; height: number };
  const left = Math.max(0, nameWidth - width) / 2;
  const top = state.id ? TITLE_HEIGHT - PADDING / 2 : 0;
  const shift = ({ x = 0, y = 0 }: Partial<Point>) => ({ x: x + left, y: y + top });
  const placed = new Map(
    graph.nodes().map((id): [string, Placed] => {
      const node = graph.node(id) as Placed;
      const { x, y } = shift(node);
      return [
        id,
        { x: x + indentOf(id) / 2, y, width: node.width - indentOf(id), height: node.height },
      ];
    }),
  );
  const paths = routeEdges(
    [...placed.values()],
    joins.map(({ from, to, edge }) => ({
      from: placed.get(from)!,
      to: placed.get(to)!,
      bends: edge.points!.slice(1, -1).map(shift),
    })),
  );
  return {
    ...leaf,
    width: width + 2 * left,
    height: height + top,
    any: placed.get(ANY),
    boxes: children.map((box) => {
      const { x, y } = placed.get(box.state.id)!;
      return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
    }),
    arrows: joins.map(({ edge, lines, transitions }, at) => ({
      path: paths[at]!,
      lines,
      labelAt: shift(edge),
      transitions,
    })),
  };
}

export const layOut = ({ root, transitions }: Statechart): Box => place(root, transitions);
