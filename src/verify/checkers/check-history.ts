import type { Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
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
import { checkTopic, TOPIC_REFUSALS } from './topic-linearizability.ts';

const logCheckers = [
  checkDurability,
  checkSightings,
  checkAppends,
  checkProducerOrder,
  checkReaders,
  checkReplicas,
  checkLogLinearizability,
];

/** What a fault can excuse. */
const FAULT_CODES = [
  'TIMED_OUT',
  'UNAVAILABLE',
  'OVERLOADED',
  'NOT_CONTROLLER',
  'NOT_LEADER',
  'NOT_ENOUGH_REPLICAS',
  'OFFSET_NOT_AVAILABLE',
];

/**
 * Takes operations in the order of their invocation. One fault has many echoes, so only the first
 * anomaly of each kind on each log is kept.
 */
export function checkHistory(operations: readonly Operation[]): Anomaly[] {
  const onLogs = operations.filter((operation) => 'log' in operation);
  const onTopics = operations.filter((operation) => 'topic' in operation);
  return [
    ...groupBy(onLogs, ({ log }) => log).flatMap(([name, group]) => {
      const log = new ObservedLog(name, group);
      return firstOfEachKind(logCheckers.flatMap((check) => [...check(log)]));
    }),
    ...groupBy(onTopics, ({ topic }) => topic).flatMap(([name, group]) => checkTopic(name, group)),
    ...firstOfEachKind(operations.flatMap(checkOutcome)),
  ];
}

function checkOutcome(operation: Operation): Anomaly[] {
  const { type, outcome, code } = operation;
  if (type === 'progress') {
    const explanation = `The cluster was healed, but it never came to pass that ${operation.goal}.`;
    return outcome === 'ok' ? [] : [anomaly('no-progress', explanation, operation)];
  }
  if (code === undefined || FAULT_CODES.includes(code) || isDueRefusal(operation, code)) return [];
  return [anomaly('unexpected-error', `No fault explains ${code}.`, operation)];
}

function isDueRefusal(operation: Operation, code: string): boolean {
  if ('topic' in operation) return TOPIC_REFUSALS.includes(code);
  if (operation.type !== 'append') return false;
  // The namesake of a deleted topic may have fewer partitions.
  if (code === 'UNKNOWN_TOPIC' || code === 'UNKNOWN_PARTITION') return !!operation.mayBeDeleted;
  return code === 'UNEXPECTED_OFFSET' && operation.expectedOffset !== undefined;
}

function firstOfEachKind(anomalies: readonly Anomaly[]): Anomaly[] {
  return groupBy(anomalies, ({ kind }) => kind).flatMap(([, group]) => group.slice(0, 1));
}

function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): [string, Item[]][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return [...groups];
}
