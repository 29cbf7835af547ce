/** A history in which nothing was written and then read breaks no rule, and shows nothing. */
import { ofType, type Operation } from '../history.ts';
import { isPromised } from './observed-log.ts';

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
  const done = tookEffect(history);
  const lackOf = (name: string) => {
    const onModel: Test = (one) => one.type === 'action' && one.model === name;
    const isBuiltIn = isKindOfWork(name) && (name === 'register' || !ownModels.includes(name));
    return firstLack(done, isBuiltIn ? NEEDS[name] : { [`operation of ${name}`]: onModel });
  };
  const models = new Set(ofType(history, 'action').map(({ model }) => model));
  const lacks = (kind === undefined ? [...models, 'log', 'metadata'] : [kind]).map(lackOf);
  if (lacks.every((lack) => lack !== undefined))
    return `The history has no successful ${lacks[0]}.`;
  return findUnread(history);
}

/** A quota counts replies, and polls that all come back empty would meet it. */
export function findIdleness(underFaults: readonly Operation[], workload: string) {
  const kind = workload === 'storage' ? 'log' : workload;
  const lack = isKindOfWork(kind) ? firstLack(tookEffect(underFaults), NEEDS[kind]) : undefined;
  return lack && `There was no successful ${lack} while faults struck.`;
}

/** Says what was to last and was never read back, so that nothing could have found it lost. */
export function findUnread(history: readonly Operation[]): string | undefined {
  const done = history.filter(({ outcome }) => outcome === 'ok');
  const excused = new Set([
    ...ofType(done, 'final-read').map(({ log }) => log),
    ...ofType(done, 'damage').map(({ ruins }) => ruins),
  ]);
  if (excused.has('quorum')) return undefined;
  const appends = ofType(history, 'append').filter(
    ({ log, outcome, mayBeDeleted }) => !excused.has(log) && outcome !== 'failed' && !mayBeDeleted,
  );
  if (appends.length === 0) return undefined;
  const output = appends.find(({ source, entry }) => source ?? entry);
  if (output) return `${output.log} has no final read, so a job’s outputs cannot be counted.`;
  const committed = new Set(ofType(done, 'commit-transaction').map((one) => one.transaction));
  const wasRead = readIn(history);
  for (const append of appends) {
    const { log, values, transaction } = append;
    if (transaction === undefined ? !isPromised(append) : !committed.has(transaction)) continue;
    const unread = values.find((value) => !wasRead(log, value));
    if (unread !== undefined)
      return `${unread} was acknowledged in ${log}, and nothing read it back.`;
  }
  return undefined;
}

const firstLack = (done: readonly Operation[], needs: Record<string, Test>) =>
  Object.entries(needs).find(([, test]) => !done.some(test))?.[0];

/** A stream processor's writes get no answers of their own, so only reads show them. */
function tookEffect(history: readonly Operation[]): Operation[] {
  let wasRead: ReturnType<typeof readIn> | undefined;
  return history.filter(
    (one) =>
      one.outcome === 'ok' ||
      (one.type === 'append' &&
        !!one.entry &&
        (wasRead ??= readIn(history))(one.log, one.values[0])),
  );
}

function readIn(history: readonly Operation[]) {
  const seen = new Set<string>();
  for (const { log, records = [] } of ofType(history, 'read', 'consume', 'final-read')) {
    for (const [, value] of records) seen.add(`${log} ${value}`);
  }
  return (log: string, value?: string) => seen.has(`${log} ${value}`);
}
