import { ofType, type Operation } from '../history.ts';
import type { Anomaly } from './anomaly.ts';
import { checkBank } from './bank.ts';
import { checkDeletions, checkStart } from './cleaning.ts';
import { groupBy } from './group-by.ts';
import { checkGroups } from './groups.ts';
import { DEFAULT_LIMITS } from './linearizability.ts';
import {
  checkAppends,
  checkDurability,
  checkProducerOrder,
  checkReaders,
  checkReplicas,
  checkSightings,
} from './log-content.ts';
import { checkLogLinearizability } from './log-linearizability.ts';
import type { Models } from './model.ts';
import { checkObjects } from './objects.ts';
import { ObservedLog } from './observed-log.ts';
import type { Limits } from './order-search.ts';
import { checkOutcomes } from './outcomes.ts';
import { checkPipelines } from './pipelines.ts';
import { QueueView } from './queue-view.ts';
import { checkQueue } from './queue.ts';
import { checkTransactions } from './transactions.ts';

export interface CheckOptions {
  /** By the name that operations give. `register` is built in. */
  readonly models?: Models | undefined;
  /** For the search on each object. */
  readonly limits?: Partial<Limits> | undefined;
}

const logCheckers = [
  checkDurability,
  checkSightings,
  checkAppends,
  checkProducerOrder,
  checkReaders,
  checkReplicas,
  checkLogLinearizability,
  checkStart,
  checkDeletions,
];

/** Takes operations in the order of their invocation. */
export function checkHistory(
  operations: readonly Operation[],
  { models, limits }: CheckOptions = {},
): Anomaly[] {
  const queue = new QueueView(operations);
  const onLogs = queue.operations.filter((operation) => 'log' in operation);
  const commits = ofType(operations, 'commit-transaction').filter(
    (one) => one.outcome !== 'failed',
  );
  const mayHaveCommitted = new Set(commits.map(({ transaction }) => transaction));
  const logs = [...groupBy(onLogs, ({ log }) => log)].map(
    ([name, own]) => new ObservedLog(name, own, mayHaveCommitted),
  );
  const objects = checkObjects(operations, { ...DEFAULT_LIMITS, ...limits }, models);
  return [
    ...logs.flatMap((log) => firstOfEachKind(logCheckers.map((check) => check(log)))),
    ...objects.violations,
    ...firstOfEachKind([
      checkGroups(operations, logs),
      checkTransactions(operations, logs),
      checkPipelines(logs),
      checkBank(logs),
      checkQueue(queue, logs),
      checkOutcomes(operations),
      objects.undecided,
    ]),
  ].map((found) => queue.restate(found));
}

/** One fault has many echoes, which are only counted. */
function firstOfEachKind(checks: readonly Iterable<Anomaly>[]): Anomaly[] {
  const kinds = new Map<string, { first: Anomaly; echoes: number }>();
  for (const check of checks) {
    for (const found of check) {
      const known = kinds.get(found.kind);
      if (known) known.echoes++;
      else kinds.set(found.kind, { first: found, echoes: 0 });
    }
  }
  return [...kinds.values()].map(({ first, echoes }) => (echoes ? { ...first, echoes } : first));
}
