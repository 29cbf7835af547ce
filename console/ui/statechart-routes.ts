/**
 * Draws edges between boxes that stand in rows. dagre gives one point for each row, and a line
 * between two of those may cut through a tall box. These run straight through rows, and turn between.
 */
import type { Point } from '@dagrejs/dagre';

/** `x` and `y` are its centre. */
export interface Placed extends Point {
  readonly width: number;
  readonly height: number;
}

interface Edge {
  readonly from: Placed;
  readonly to: Placed;
  readonly bends: readonly Point[];
}

const PORT_GAP = 10;
const CORNER = 10;

/** Gives an SVG path for each edge. */
export function routeEdges(boxes: readonly Placed[], edges: readonly Edge[]): string[] {
  const halfRowAt = (y: number) =>
    Math.max(0, ...boxes.filter((box) => Math.abs(box.y - y) < 1).map(({ height }) => height / 2));
  const ends = edges.flatMap(({ from, to, bends }) => [
    { box: from, toward: bends[0]! },
    { box: to, toward: bends.at(-1)! },
  ]);

  /** As near as can be to where it is going, in order with the others on that side of the box. */
  function portOf(end: (typeof ends)[number]): number {
    const { box, toward } = end;
    const side = ends
      .filter((other) => other.box === box && other.toward.y > box.y === toward.y > box.y)
      .sort((a, b) => a.toward.x - b.toward.x);
    const reach = box.width / 2 - CORNER;
    const gap = Math.min(PORT_GAP, (2 * reach) / side.length);
    const at = side.indexOf(end);
    return Math.max(
      box.x - reach + at * gap,
      Math.min(toward.x, box.x + reach - (side.length - 1 - at) * gap),
    );
  }

  return edges.map(({ from, to, bends }, at) => {
    const sign = Math.sign(to.y - from.y);
    const [fromX, toX] = [portOf(ends[2 * at]!), portOf(ends[2 * at + 1]!)];
    const points = [
      { x: fromX, y: from.y + (sign * from.height) / 2 },
      { x: fromX, y: from.y + sign * halfRowAt(from.y) },
      ...bends.flatMap(({ x, y }) =>
        [-sign, sign].map((side) => ({ x, y: y + side * halfRowAt(y) })),
      ),
      { x: toX, y: to.y - sign * (halfRowAt(to.y) + PORT_GAP / 2) },
      { x: toX, y: to.y - (sign * to.height) / 2 },
    ];
    const pieces = points.map(({ x, y }, index) => {
      const last = points[index - 1];
      if (!last) return `M${x},${y}`;
      const middle = (last.y + y) / 2;
      return x === last.x ? `V${y}` : `C${last.x},${middle} ${x},${middle} ${x},${y}`;
    });
    return pieces.join('');
  });
}
