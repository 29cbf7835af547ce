/** A broken invariant is a bug. It throws, which stops the node; assertions are never switched off. */
export function invariant(condition: unknown, rule: string): asserts condition {
  if (!condition) throw new Error(`Broken invariant: ${rule}`);
}
