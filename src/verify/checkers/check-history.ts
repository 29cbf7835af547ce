import type { Operation } from '../history.ts';
import type { Anomaly } from './anomaly.ts';
import { checkDeletions, checkStart } from './cleaning.ts';
import { groupBy } from './group-by.ts';
import { checkGroups } from './groups.ts';
import {
  checkAppends,
  checkDurability,
  checkProducerOrder,
  checkReaders,
  checkReplicas,
  checkSightings,
} from './log-content.ts';
import { checkLogLinearizability } from './log-linearizability.ts';
import { ObservedLog } from './observed-log.ts';
import { checkOutcomes } from './outcomes.ts';
import { checkPipelines } from './pipelines.ts';
import { checkTopic } from './topic-linearizability.ts';
import { checkTransactions } from './transactions.ts';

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

/**
 * Takes operations in the order of their invocation. One fault has many echoes, so only the first
 * anomaly of each kind on each log is kept.
 */
export function checkHistory(operations: readonly Operation[]): Anomaly[] {
  const onLogs = operations.filter((operation) => 'log' in operation);
  const onTopics = operations.filter((operation) => 'topic' in operation);
  const logs = groupBy(onLogs, ({ log }) => log).map(([name, own]) => new ObservedLog(name, own));
  return [
    ...logs.flatMap((log) => firstOfEachKind(logCheckers.flatMap((check) => [...check(log)]))),
    ...groupBy(onTopics, ({ topic }) => topic).flatMap(([name, group]) => checkTopic(name, group)),
    ...firstOfEachKind([
      ...checkGroups(operations, logs),
      ...checkTransactions(operations, logs),
      ...checkPipelines(logs),
      ...checkOutcomes(operations),
    ]),
  ];
}

function firstOfEachKind(anomalies: readonly Anomaly[]): Anomaly[] {
  return groupBy(anomalies, ({ kind }) => kind).flatMap(([, group]) => group.slice(0, 1));
}
