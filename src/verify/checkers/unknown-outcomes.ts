import type { Operation } from '../history.ts';
import { groupBy } from './group-by.ts';
import type { Model } from './model.ts';

interface Member<Step> {
  readonly operation: Step;
  /** Its place in a set of spent operations. */
  readonly bit: bigint;
  readonly from: number;
}

/** Operations of which any can stand for another, each from its own time on. */
export interface Alike<Step> {
  readonly from: number;
  readonly until: number;
  /** The earliest first. */
  readonly members: readonly Member<Step>[];
}

/** Groups the operations that have no deadline. The earliest group comes first. */
export function groupUnknown<State, Step extends Operation>(
  model: Model<State, Step>,
  unknown: readonly Step[],
  history: readonly Step[],
): Alike<Step>[] {
  const likenessOf = model.likeness?.(history);
  const members = unknown.flatMap((operation, index) => {
    let from = operation.invoked;
    const stages = likenessOf?.(operation) ?? [{ name: String(index) }];
    return stages.map(({ name, until = Infinity }) => {
      const member = { name, operation, bit: BigInt(index), from, until };
      from = Math.max(from, until + 1);
      return member;
    });
  });
  members.sort((left, right) => left.from - right.from);
  const groups = groupBy(
    members.filter(({ from, until }) => from <= until),
    ({ name, until }) => `${until} ${name}`,
  );
  return [...groups.values()].map((own) => ({
    from: own[0]!.from,
    until: own[0]!.until,
    members: own,
  }));
}
