/** A history in which nothing was written and then read breaks no rule, and shows nothing. */
import { ofType, type Operation } from '../history.ts';

type Test = (operation: Operation) => boolean;

const is =
  (...types: Operation['type'][]): Test =>
  ({ type }) =>
    types.includes(type);

const writes: Test = (one) =>
  one.type === 'append' || ('steps' in one && one.steps.some(({ type }) => type === 'send'));

const reads: Test = (one) =>
  'steps' in one
    ? one.steps.some(
        (step) => step.type === 'poll' && Object.values(step.records ?? {}).some(isFilled),
      )
    : 'records' in one && isFilled(one.records);

const isFilled = (records: readonly unknown[] = []) => records.length > 0;

const onRegister = (one: Operation) => one.type === 'action' && one.model === 'register';
const onLogs = { write: writes, 'read of a record': reads };

/** What must have succeeded at least once. */
const NEEDS = {
  register: {
    'write to a register': (one) =>
      onRegister(one) && 'input' in one && one.name !== 'read' && one.output !== false,
    'read or cas of a register': (one) => onRegister(one) && 'name' in one && one.name !== 'write',
  },
  log: onLogs,
  queue: onLogs,
  groups: { ...onLogs, 'commit of an offset': is('commit') },
  transactions: { ...onLogs, transaction: is('commit-transaction', 'txn') },
  bank: { ...onLogs, 'ledger entry': (one) => one.type === 'append' && one.entry !== undefined },
  metadata: {
    'creation of a topic': is('create-topic'),
    'description of a topic': is('describe-topic'),
  },
} satisfies Record<string, Record<string, Test>>;

export type KindOfWork = keyof typeof NEEDS;

export const KINDS_OF_WORK = Object.keys(NEEDS);

export const isKindOfWork = (name: string): name is KindOfWork => KINDS_OF_WORK.includes(name);

/** Why a history with no anomaly still does not count as that kind of work, or by default as any. */
export function doubtOf(
  history: readonly Operation[],
  kind: string | undefined,
  ownModels: readonly string[],
): string | undefined {
  if (history.length === 0) return 'The history has no operations.';
  const done = history.filter(({ outcome }) => outcome === 'ok');
  const lackOf = (name: string) => {
    const onModel: Test = (one) => one.type === 'action' && one.model === name;
    const isBuiltIn = isKindOfWork(name) && (name === 'register' || !ownModels.includes(name));
    const needs = isBuiltIn ? NEEDS[name] : { [`operation of ${name}`]: onModel };
    return Object.entries<Test>(needs).find(([, test]) => !done.some(test))?.[0];
  };
  const models = new Set(ofType(history, 'action').map(({ model }) => model));
  const lacks = (kind === undefined ? [...models, 'log', 'metadata'] : [kind]).map(lackOf);
  if (lacks.every((lack) => lack !== undefined))
    return `The history has no successful ${lacks[0]}.`;
  const unread = unreadAppend(done);
  return (
    unread && `${unread.values[0]} was acknowledged in ${unread.log}, and nothing read it back.`
  );
}

function unreadAppend(done: readonly Operation[]): Operation<'append'> | undefined {
  const excused = new Set([
    ...ofType(done, 'final-read', 'trim', 'cleaning').map(({ log }) => log),
    ...ofType(done, 'damage').map(({ ruins }) => ruins),
  ]);
  if (excused.has('quorum')) return undefined;
  const owed = ofType(done, 'append').filter(
    ({ log, acks, mustLast, transaction, mayBeDeleted }) =>
      !excused.has(log) && (acks === 'all' || mustLast) && !transaction && !mayBeDeleted,
  );
  if (owed.length === 0) return undefined;
  const seen = new Set<string>();
  for (const { log, records = [] } of ofType(done, 'read', 'consume')) {
    for (const [, value] of records) seen.add(`${log} ${value}`);
  }
  return owed.find(({ log, values }) => !seen.has(`${log} ${values[0]}`));
}
