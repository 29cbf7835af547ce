/** How one of the console's calls is declared: the fields that it takes, and what it does. */
import { KeelsonError } from '../../../model/errors.ts';
import type { Operations } from '../../../model/operations.ts';
import type { Clock, Logger } from '../../../platform/ports.ts';

export interface CallContext {
  /** The caller's own, so every call has just the caller's rights. */
  readonly operations: Operations;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** How long a call that only reads waits for the cluster. The page asks again soon. */
export const READ_TIMEOUT_MS = 2000;

/** For a read that any node's coordinator may have to answer. */
export const anywhere = { timeoutMs: READ_TIMEOUT_MS, forward: true };

/** Gives the value if it is of the right kind, and otherwise throws, naming the field. */
type Field<Value> = (value: unknown, name: string) => Value;

const field =
  <Value>(expects: string, fits: (value: unknown) => boolean): Field<Value> =>
  (value, name) => {
    if (fits(value)) return value as Value;
    throw new KeelsonError('INVALID_REQUEST', `${name} must be ${expects}.`);
  };

const upTo = (max: number) =>
  field<number>(
    `a whole number from 0 to ${max}`,
    (value) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= max,
  );

export const int32 = upTo(2 ** 31 - 1);
export const int64 = upTo(Number.MAX_SAFE_INTEGER);
export const text = field<string>('text', (value) => typeof value === 'string');
export const flag = field<boolean>('true or false', (value) => typeof value === 'boolean');
export const base64 = field<string>(
  'base64',
  (value) => typeof value === 'string' && /^[A-Za-z\d+/]*={0,2}$/.test(value),
);
const object = field<Record<string, unknown>>(
  'an object',
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
);

export const oneOf = <const Choice extends string>(...choices: Choice[]) =>
  field<Choice>(`one of ${choices.join(', ')}`, (value) => choices.includes(value as Choice));

export const optional =
  <Value>(inner: Field<Value>): Field<Value | undefined> =>
  (value, name) =>
    value === undefined ? undefined : inner(value, name);

export function listOf<Item>(item: Field<Item>, max: number): Field<readonly Item[]> {
  const list = field<unknown[]>(
    `a list of at most ${max}`,
    (value) => Array.isArray(value) && value.length <= max,
  );
  return (value, name) => list(value, name).map((each, at) => item(each, `${name}[${at}]`));
}

export const textsByName: Field<Record<string, string>> = (value, name) =>
  Object.fromEntries(
    Object.entries(object(value, name)).map(([key, each]) => [key, text(each, `Each of ${name}`)]),
  );

type Fields = Record<string, Field<unknown>>;
type Values<Of extends Fields> = { [Name in keyof Of]: ReturnType<Of[Name]> };
type Required<Of> = { [Name in keyof Of]: undefined extends Of[Name] ? never : Name }[keyof Of];
type Shape<Of extends Fields> = Partial<Values<Of>> & Pick<Values<Of>, Required<Values<Of>>>;

export const shape =
  <Of extends Fields>(fields: Of): Field<Shape<Of>> =>
  (value, name) => {
    const given = object(value, name);
    const entries = Object.entries(fields).map(([key, read]) => [key, read(given[key], key)]);
    return Object.fromEntries(entries) as Shape<Of>;
  };

/** The request's type is for the page's compiler. What arrives is checked all the same. */
export function call<Of extends Fields, Answer>(
  fields: Of,
  answer: (request: Shape<Of>, context: CallContext) => Answer | Promise<Answer>,
) {
  return async (request: Shape<Of>, context: CallContext): Promise<Answer> =>
    answer(shape(fields)(request, 'The request'), context);
}
