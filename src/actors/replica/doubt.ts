/** What a replica does about a log that is, or may be, damaged. The chart decides when. */
import { NO_PRODUCER_ID, producerIdOf } from '../../model/batch-header.ts';
import { failure, type ErrorCode } from '../../model/errors.ts';
import { epochBefore, positionOf } from '../../replication/epochs.ts';
import { describeDamage } from '../../replication/mending.ts';
import { findRelief, type Standing } from '../../replication/succession.ts';
import type { RepairEvent, ReplicaContext, Request } from './context.ts';

export function standingOf({ host, partition, storedCommit }: ReplicaContext): Standing {
  const { log, highWatermark, needsReplay } = partition;
  const { startOffset, endOffset, epochs, isTailSuspect } = log;
  const { nodeId, brokerEpoch } = host;
  const committed =
    storedCommit && storedCommit.endOffset > highWatermark
      ? storedCommit
      : { epoch: epochBefore(log, highWatermark), endOffset: highWatermark };
  return {
    nodeId,
    brokerEpoch,
    startOffset,
    endOffset,
    epochs,
    committed,
    isTailSuspect,
    isDamaged: log.damage.length > 0,
    needsReplay,
    formerIsr: host.formerIsr(log.name),
    uptimeMs: Math.round(host.uptimeMs),
  };
}

/** Its log is from before a forced recovery, and may hold records that were given up. */
export function isOverruled({ host, partition, assignment: { state } }: ReplicaContext): boolean {
  if (!state.recovery || state.isr.includes(host.nodeId)) return false;
  return positionOf(partition.log).epoch < state.recovery.leaderEpoch;
}

/** Asks the controller to take that replica's log for complete, and to let it lead. */
export function nominate({ host, partition, assignment }: ReplicaContext, successor: Standing) {
  const { topicId, partition: index } = partition.log.name;
  const { partitionEpoch } = assignment.state;
  const nominee = { nodeId: successor.nodeId, brokerEpoch: successor.brokerEpoch };
  host.propose({ topicId, partition: index, partitionEpoch, nominee });
}

/** A leader that could not be repaired gives way to a replica that its damage would not hold up. */
export function seekRelief(context: ReplicaContext, { standings, unmended }: RepairEvent): void {
  const { host, partition, assignment } = context;
  const successor = findRelief(assignment.state, standingOf(context), standings, unmended);
  if (!successor) return;
  host.logger.warn('replica.relieved', { partition: partition.label, successor: successor.nodeId });
  nominate(context, successor);
}

export function whyHalted(context: ReplicaContext): string {
  const { host, partition, inquiry } = context;
  const why =
    inquiry?.verdict(context).damage ??
    `offsets ${describeDamage(partition.log.damage)} are damaged on node ${host.nodeId}, and no replica has supplied a good copy`;
  return `${partition.label} is stopped: ${why}.`;
}

export function reportHalt(context: ReplicaContext): void {
  const { host, partition } = context;
  host.logger.error('partition.halted', { partition: partition.label, reason: whyHalted(context) });
}

/** For a replica that does not know its producers. The log may hold an earlier attempt at the batch. */
export function refuse(event: Request, code: ErrorCode, message: string): void {
  const mayBeRetry =
    event.type === 'append' && producerIdOf(event.request.batch) !== NO_PRODUCER_ID;
  event.reply(failure(code, message, mayBeRetry ? 'unknown' : 'failed'));
}
