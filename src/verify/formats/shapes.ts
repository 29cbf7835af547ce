/** What each field of each operation must be. The compiler holds this table to the history's types. */
import type { Operation, Request } from '../history.ts';
import type { FaultSpan } from '../report/run-result.ts';
import { isList, isMap, quoted } from './malformed.ts';

/** Gives what is wrong with a value, as the end of a sentence that begins with its name. */
type Check = (value: unknown) => string | undefined;
type Fields<Shape> = Record<Exclude<keyof Shape, 'type'>, Check>;

const must =
  (what: string, test: (value: unknown) => boolean): Check =>
  (value) =>
    test(value) ? undefined : ` must be ${what}, but is ${quoted(value)}`;

const text = must('a string', (value) => typeof value === 'string');
const flag = must('true or false', (value) => typeof value === 'boolean');
const number = must('a number', Number.isFinite);
const whole = must('a whole number', (value) => Number.isSafeInteger(value) && Number(value) >= 0);
const anything: Check = () => undefined;
const oneOf = (...names: string[]) =>
  must(`one of ${names.join(', ')}`, (value) => names.includes(value as string));
const maybe =
  (check: Check): Check =>
  (value) =>
    value === undefined ? undefined : check(value);

const each =
  (check: Check, container = must('a list', isList)): Check =>
  (value) => {
    const fault = container(value);
    if (fault) return fault;
    const items = isList(value) ? value : Object.values(value as object);
    const at = items.findIndex((item) => check(item));
    return at < 0 ? undefined : `[${at}]${check(items[at])}`;
  };

const anObject = must('an object', isMap);

/** Where a field may be left out, `null` means the same, and is removed. */
function object(fields: Readonly<Record<string, Check>>): Check {
  const checks = Object.entries(fields);
  return (value) => {
    if (!isMap(value)) return anObject(value);
    const given: Record<string, unknown> = value;
    for (const name in given) {
      if (!Object.hasOwn(fields, name)) return ` has no field ${quoted(name)}`;
      if (given[name] === null && fields[name] !== anything) given[name] = undefined;
    }
    for (const [name, check] of checks) {
      const fault = check(given[name]);
      if (fault) return `.${name}${fault}`;
    }
    return undefined;
  };
}

const keyed = object({ key: text, isTombstone: flag, timestampMs: number });
const records = each(
  must('[offset, "value"]', (record) => {
    if (!isList(record) || record.length > 3 || whole(record[0]) || text(record[1])) return false;
    return !record[2] || !keyed(record[2]);
  }),
);
const sendStep = object({ type: anything, log: text, value: text, offset: maybe(whole) });
const pollStep = object({ type: oneOf('send', 'poll'), records: maybe(each(records, anObject)) });
const exchange = {
  steps: each((step) => (isMap(step) && step.type === 'send' ? sendStep : pollStep)(step)),
  rebalanced: maybe(each(text)),
};
const [log, topic, group] = [text, text, text];
const offset = maybe(whole);

const requests: { [Type in Request['type']]: Fields<Request & { type: Type }> } = {
  append: {
    log,
    values: each(
      text,
      must('a list of one or more', (list) => isList(list) && list.length > 0),
    ),
    keyed: maybe(each(keyed)),
    bytes: maybe(whole),
    acks: oneOf('all', 'leader', 'none'),
    mustLast: maybe(flag),
    transaction: maybe(text),
    source: maybe(object({ value: text, role: text })),
    tally: maybe(whole),
    entry: maybe(
      object({ transfer: maybe(text), account: text, change: number, balance: maybe(number) }),
    ),
    expectedOffset: offset,
    producer: maybe(text),
    mayBeDeleted: maybe(flag),
    offset,
  },
  read: { log, from: whole, toEnd: maybe(flag), records: maybe(records) },
  'final-read': { log, node: maybe(whole), from: offset, records: maybe(records) },
  'end-offset': { log, offset },
  cleaning: {
    log,
    retentionMs: maybe(number),
    retentionBytes: maybe(number),
    tombstoneMs: maybe(number),
  },
  'start-offset': { log, offset },
  trim: { log, before: whole, offset },
  own: { log, group, asked: whole, offset },
  consume: { log, group, from: whole, records: maybe(records) },
  commit: { log, group, offset: whole, epoch: maybe(number), instanceId: maybe(text) },
  'committed-offset': { log, group, offset },
  'start-producer': { transactionalId: text, instance: text },
  'commit-transaction': { transaction: text, instance: text },
  pipeline: { log, roles: each(text) },
  call: { method: text },
  damage: { ruins: maybe(text) },
  'create-topic': { topic, mark: number, partitionCount: whole },
  'add-partitions': { topic, partitionCount: whole },
  'delete-topic': { topic },
  'describe-topic': { topic, found: maybe(object({ mark: number, partitionCount: whole })) },
  action: { model: text, key: text, name: text, input: anything, output: anything },
  send: exchange,
  poll: exchange,
  txn: exchange,
  assign: { logs: each(text), seeks: maybe(flag) },
  subscribe: { logs: each(text), keepsPlace: maybe(flag) },
  crash: {},
  progress: { goal: text, subject: maybe(text) },
};

const attempt: Fields<Operation<'crash'>> = {
  client: text,
  invoked: whole,
  completed: maybe(whole),
  invokedMs: maybe(number),
  completedMs: maybe(number),
  outcome: oneOf('ok', 'failed', 'unknown'),
  code: maybe(text),
  message: maybe(text),
};

const fault: Fields<FaultSpan> = {
  name: text,
  target: maybe(text),
  startMs: number,
  endMs: maybe(number),
};

const shapes = new Map<unknown, Check>([
  ...Object.entries(requests).map(
    ([type, fields]) => [type, object({ type: anything, ...attempt, ...fields })] as const,
  ),
  ['fault', object({ type: anything, ...fault })],
]);

/** Why a value is neither an operation nor a fault, if it is not. */
export function flawOf(value: unknown): string | undefined {
  if (!isMap(value)) return `An operation must be an object, but this is ${quoted(value)}.`;
  const check = shapes.get(value.type);
  if (!check) return `No operation has the type ${quoted(value.type)}.`;
  const flaw = check(value);
  return flaw && `${value.type as string}${flaw}.`;
}
