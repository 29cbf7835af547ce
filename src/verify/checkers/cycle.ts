/** Some cycle of a graph, as short as any through its first node. It takes linear time. */
export function findCycle<Node>(edges: ReadonlyMap<Node, ReadonlySet<Node>>): Node[] | undefined {
  const start = nodeOnCycle(edges);
  if (start === undefined) return undefined;
  const cameFrom = new Map<Node, Node>();
  const frontier: Node[] = [start];
  for (const node of frontier) {
    for (const next of edges.get(node) ?? []) {
      if (cameFrom.has(next)) continue;
      cameFrom.set(next, node);
      frontier.push(next);
    }
  }
  const cycle = [cameFrom.get(start)!];
  while (cycle.at(-1) !== start) cycle.push(cameFrom.get(cycle.at(-1)!)!);
  return cycle.reverse();
}

/** A depth-first walk with a stack of its own, since a path may be as long as the history. */
function nodeOnCycle<Node>(edges: ReadonlyMap<Node, ReadonlySet<Node>>): Node | undefined {
  const isOnPath = new Map<Node, boolean>();
  const path: { node?: Node; rest: Iterator<Node> }[] = [{ rest: edges.keys() }];
  for (let top = path.at(-1); top; top = path.at(-1)) {
    const step = top.rest.next();
    if (step.done) {
      if (top.node !== undefined) isOnPath.set(top.node, false);
      path.pop();
    } else if (isOnPath.get(step.value)) return step.value;
    else if (!isOnPath.has(step.value)) {
      isOnPath.set(step.value, true);
      path.push({ node: step.value, rest: (edges.get(step.value) ?? []).values() });
    }
  }
  return undefined;
}
