/** The notation of the guard's table. */
import type { AclOperation } from '../model/access-operations.ts';
import { success, type Failure, type Result } from '../model/errors.ts';
import { notCurrent } from './lease.ts';
import type { Rights } from './rights.ts';

type Call<Args extends unknown[], Value> = (...args: Args) => Promise<Result<Value>>;

/** Stands between a caller and one operation, which it carries out with `proceed` or not at all. */
export type Rule<Args extends unknown[], Value> = (
  rights: Rights,
  proceed: Call<Args, Value>,
  ...args: Args
) => Promise<Result<Value>>;

/** A rule for each member of a group that gives a promise of a result. */
export type Rules<Group> = {
  readonly [Name in RuledIn<Group>]: Group[Name] extends Call<infer Args, infer Value>
    ? Rule<Args, Value>
    : never;
};

type RuledIn<Group> = {
  [Name in keyof Group]: Group[Name] extends Call<never, unknown> ? Name : never;
}[keyof Group];

/** The usual rule: `check` may refuse the call, and `show` takes from its answer what is hidden. */
export function needs<Args extends unknown[], Value>(
  check: NoInfer<(rights: Rights, ...args: Args) => Failure | undefined>,
  show?: (rights: Rights, value: NoInfer<Value>) => NoInfer<Value>,
): Rule<Args, Value> {
  return async (rights, proceed, ...args) => {
    const result = check(rights, ...args) ?? (await proceed(...args));
    return result.ok && show ? success(show(rights, result.value)) : result;
  };
}

export const onCluster = (operation: AclOperation) => (rights: Rights) =>
  rights.check(operation, 'cluster');

/** A list needs no right, and holds only what the caller may describe. */
export const lists = (rights: Rights) => (rights.areCurrent ? undefined : notCurrent);

export const visible = <Item extends { topicId: string }>(rights: Rights, items: readonly Item[]) =>
  items.filter(({ topicId }) => rights.sees(topicId));

/** The first refusal. Later items are not checked, and so not logged. */
export function checkEach<Item>(
  items: readonly Item[] | undefined,
  check: (item: Item) => Failure | undefined,
): Failure | undefined {
  for (const item of items ?? []) {
    const refusal = check(item);
    if (refusal) return refusal;
  }
  return undefined;
}

/** The members of the group that the rules cover, each behind its rule. */
export function ruled<Group extends object>(
  group: Group,
  rules: Rules<Group>,
  rights: Rights,
): Pick<Group, RuledIn<Group>> {
  const calls = group as Record<string, Call<unknown[], unknown>>;
  const guarded = Object.entries(rules as Record<string, Rule<unknown[], unknown>>).map(
    ([name, rule]) => {
      const proceed = (...args: unknown[]) => calls[name]!(...args);
      return [name, (...args: unknown[]) => rule(rights, proceed, ...args)];
    },
  );
  return Object.fromEntries(guarded) as Pick<Group, RuledIn<Group>>;
}
