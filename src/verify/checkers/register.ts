import { isDeepStrictEqual } from 'node:util';
import type { Json, Operation } from '../history.ts';
import type { Model } from './model.ts';

type Action = Operation<'action'>;

const same = (left: Json, right: Json) =>
  left === right || (typeof left === 'object' && isDeepStrictEqual(left, right));

const pairOf = ({ input }: Action) => input as readonly [expected: Json, next: Json];

const isMismatch = ({ name, output, outcome }: Action) =>
  name === 'cas' && output === false && outcome === 'ok';

/** A value that can be read, written, and swapped if it is as expected. */
export const register: Model<Json> = {
  initial: null,

  step(value, operation) {
    const { name, input = null, output = null } = operation;
    if (name === 'write') return input;
    if (name === 'read') return same(value, output) ? value : undefined;
    const pair = pairOf(operation);
    if (isMismatch(operation)) return same(value, pair[0]) ? undefined : value;
    return same(value, pair[0]) ? pair[1] : undefined;
  },

  isRead: (operation) => operation.name === 'read' || isMismatch(operation),

  /** Once nobody will read or expect them again, values cannot be told apart. */
  likeness(history) {
    const noticedUntil = new Map<Json, number>();
    for (const operation of history) {
      const { name, output = null, outcome, completed = Infinity } = operation;
      if (name === 'write') continue;
      const value = name === 'read' ? output : pairOf(operation)[0];
      const until = outcome === 'unknown' ? Infinity : completed;
      noticedUntil.set(value, Math.max(until, noticedUntil.get(value) ?? 0));
    }
    return (operation) => {
      const [expected, value] =
        operation.name === 'cas' ? pairOf(operation) : [undefined, operation.input ?? null];
      const condition = JSON.stringify(expected) ?? 'any';
      const until = typeof value === 'object' ? Infinity : (noticedUntil.get(value) ?? -1);
      const exact = { name: `${condition} to ${JSON.stringify(value)}`, until };
      return until === Infinity ? [exact] : [exact, { name: `${condition} to another` }];
    };
  },

  objection({ name, input }) {
    if (name === 'read' || name === 'write') return undefined;
    if (name !== 'cas')
      return `A register has read, write and cas, but no ${JSON.stringify(name)}.`;
    const isPair = Array.isArray(input) && input.length === 2;
    return isPair ? undefined : 'A cas takes two values: the expected one and the next.';
  },
};
