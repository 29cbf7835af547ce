/** Checks that every error has an excuse, and that the healed cluster reached its goals. */
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { precedes } from './rising.ts';
import { TOPIC_REFUSALS } from './topic-model.ts';

/** What any fault can excuse. */
const FAULT_CODES = [
  'TIMED_OUT',
  'UNAVAILABLE',
  'OVERLOADED',
  'NOT_CONTROLLER',
  'NOT_LEADER',
  'NOT_ENOUGH_REPLICAS',
  'OFFSET_NOT_AVAILABLE',
  'NOT_COORDINATOR',
  'COORDINATOR_NOT_AVAILABLE',
  'CONCURRENT_TRANSACTIONS',
  'UNSTABLE_OFFSET_COMMIT',
];
const DISK_CODES = ['DISK_FULL', 'DATA_DAMAGED'];
const LAPSE_CODES = [
  'UNKNOWN_MEMBER',
  'FENCED_MEMBER_EPOCH',
  'STALE_MEMBER_EPOCH',
  'FENCED_INSTANCE_ID',
  'ILLEGAL_GENERATION',
  'REBALANCE_IN_PROGRESS',
];
/** A transaction also fails if its offsets do not follow those that the group has. */
const ABORT_CODES = [
  ...LAPSE_CODES,
  'TRANSACTION_ABORTED',
  'PRODUCER_FENCED',
  'INVALID_PRODUCER_EPOCH',
  'UNEXPECTED_OFFSET',
];

export function* checkOutcomes(operations: readonly Operation[]): Iterable<Anomaly> {
  const damage = ofType(operations, 'damage');
  const ruined = new Set(damage.flatMap(({ ruins }) => ruins ?? []));
  const starts = new Map<string, number>();
  for (const { log, offset = 0 } of ofType(operations, 'start-offset', 'trim')) {
    starts.set(log, Math.max(offset, starts.get(log) ?? 0));
  }
  for (const operation of operations) {
    const { code } = operation;
    if (operation.type === 'progress') {
      if (operation.outcome === 'ok' || isStopExplained(operation, ruined)) continue;
      yield missOf(operation);
    } else if (code !== undefined && !FAULT_CODES.includes(code)) {
      if (damage[0] && !precedes(operation, damage[0]) && DISK_CODES.includes(code)) continue;
      if (isDueRefusal(operation, code, starts)) continue;
      yield anomaly('unexpected-error', `No fault explains ${code}.`, operation);
    }
  }
}

function missOf(demand: Operation<'progress'>): Anomaly {
  const { goal, completed } = demand;
  if (completed === undefined) {
    return anomaly('undecided', `The history ends before it is known whether ${goal}.`, demand);
  }
  const explanation = `The cluster was healed, but it never came to pass that ${goal}.`;
  return anomaly('no-progress', explanation, demand);
}

/** What has no good copy left may stop, if it says why. */
function isStopExplained({ subject, code }: Operation<'progress'>, ruined: ReadonlySet<string>) {
  if (ruined.has('quorum')) return code === 'NOT_CONTROLLER';
  return subject !== undefined && ruined.has(subject) && code === 'DATA_DAMAGED';
}

function isDueRefusal(operation: Operation, code: string, starts: ReadonlyMap<string, number>) {
  if ('topic' in operation) return TOPIC_REFUSALS.includes(code);
  if ('group' in operation) return LAPSE_CODES.includes(code);
  if ('transaction' in operation || operation.type === 'call') return ABORT_CODES.includes(code);
  if ('steps' in operation || 'logs' in operation) return ABORT_CODES.includes(code);
  if (operation.type === 'action') return code === 'UNEXPECTED_OFFSET';
  if (operation.type === 'start-producer') return code === 'PRODUCER_FENCED';
  if (operation.type === 'read' || operation.type === 'final-read') {
    const start = starts.get(operation.log) ?? 0;
    return code === 'OFFSET_OUT_OF_RANGE' && (operation.from ?? 0) < start;
  }
  if (operation.type !== 'append') return false;
  // The namesake of a deleted topic may have fewer partitions.
  if (code === 'UNKNOWN_TOPIC' || code === 'UNKNOWN_PARTITION') return !!operation.mayBeDeleted;
  return code === 'UNEXPECTED_OFFSET' && operation.expectedOffset !== undefined;
}
