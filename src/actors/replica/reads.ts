/** How a replica answers reads, once its chart has decided that it may. */
import {
  baseOffsetOf,
  endOffsetOf,
  leaderEpochOf,
  maxTimestampOf,
} from '../../model/batch-header.ts';
import { isTrusted } from '../../model/cluster.ts';
import { failure, KeelsonError, success, type Failure } from '../../model/errors.ts';
import type { Log, OffsetRange } from '../../model/log.ts';
import type { FoundOffset, Isolation } from '../../model/operations.ts';
import { RecordCursor } from '../../model/record-cursor.ts';
import { endOfEpoch, epochBefore } from '../../replication/epochs.ts';
import type { Leadership } from '../../replication/leadership.ts';
import type { FetchEvent, OffsetEvent, ReplicaContext, ReplicaHost } from './context.ts';
import { isOverruled } from './doubt.ts';
import { leadOf } from './leading.ts';
import type { Partition } from './partition.ts';

export function outOfRange(
  { label, startOffset, highWatermark }: Partition,
  offset: number,
): Failure {
  const message = `Offset ${offset} is outside ${label}, which runs from ${startOffset} to ${highWatermark}.`;
  return failure('OFFSET_OUT_OF_RANGE', message);
}

/** How far a reader may see, whatever the role. */
const endFor = (partition: Partition, { isolation }: { isolation?: Isolation | undefined }) =>
  isolation === 'committed' ? partition.lastStableOffset : partition.highWatermark;

/**
 * A patch may bring back aborted records that this replica first copied as fillers. Only their marker
 * tells it so, and only a trusted replica is sure to have that.
 */
export function mayServeAsFollower(context: ReplicaContext, { request }: FetchEvent): boolean {
  const { host, partition, assignment } = context;
  if (!request.fromFollower || partition.needsReplay || isOverruled(context)) return false;
  return request.isolation !== 'committed' || isTrusted(assignment.state, host.nodeId);
}

export function fetchCommitted(context: ReplicaContext, { request, reply }: FetchEvent) {
  const { partition } = context;
  const { log, highWatermark, lastStableOffset } = partition;
  const { offset, maxBytes, isolation } = request;
  const answer = (batches: Buffer[]) => {
    const logStartOffset = partition.startOffset;
    // The start may have risen during the read, and the aborted transactions before it are forgotten.
    if (offset < logStartOffset) return reply(outOfRange(partition, offset));
    const aborted = isolation === 'committed' ? partition.aborted.among(batches) : [];
    reply(success({ batches, aborted, highWatermark, lastStableOffset, logStartOffset }));
  };
  const endOffset = endFor(partition, request);
  if (offset < partition.startOffset || offset >= endOffset || maxBytes === 0) return answer([]);
  const recent = log.readRecent(offset, endOffset, maxBytes);
  if (recent) return answer(recent);
  readDisk(context, reply, log.read(offset, endOffset, maxBytes), answer);
}

export function findOffset(context: ReplicaContext, { request, reply }: OffsetEvent) {
  const { leadership } = leadOf(context);
  const { log } = leadership;
  const endOffset = endFor(context.partition, request);
  const { startOffset } = context.partition;
  const { at, value = 0 } = request;
  const position = (offset: number, found = true): FoundOffset => ({
    found,
    offset,
    timestampMs: -1,
    leaderEpoch:
      offset < leadership.epochStartOffset ? epochBefore(log, offset + 1) : leadership.epoch,
  });
  const nothing = position(endOffset, false);
  switch (at) {
    case 'start':
      return reply(success(position(startOffset)));
    case 'end':
      return reply(success(position(endOffset)));
    case 'epochEnd':
      return reply(success(findEpochEnd(leadership, value) ?? nothing));
    case 'timestamp':
    case 'latestTimestamp': {
      const range = { baseOffset: startOffset, endOffset };
      const finding = findByTime(log, range, at === 'timestamp' ? value : undefined);
      readDisk(context, reply, finding, (found) => reply(success(found ?? nothing)));
    }
  }
}

function findEpochEnd({ log, epoch }: Leadership, asked: number): FoundOffset | undefined {
  if (asked < 0 || asked > epoch) return undefined;
  const end = asked === epoch ? { epoch, endOffset: log.endOffset } : endOfEpoch(log, asked);
  // An epoch older than the log ends where the first one that is kept begins.
  const leaderEpoch = end.epoch < 0 ? asked : end.epoch;
  return { found: true, offset: end.endOffset, timestampMs: -1, leaderEpoch };
}

/** Without `fromMs`, the first record with the latest timestamp. */
async function findByTime(log: Log, { baseOffset, endOffset }: OffsetRange, fromMs?: number) {
  let best: FoundOffset | undefined;
  // A batch's timestamp may be that of a record before the start, or of one that was compacted away.
  for (let offset = baseOffset; offset < endOffset;) {
    const batch = await (fromMs === undefined
      ? log.findLatestTimestamp(endOffset, offset)
      : log.findByTimestamp(fromMs, endOffset, offset));
    if (!batch) break;
    const wantedMs = fromMs ?? maxTimestampOf(batch);
    if (best && best.timestampMs >= wantedMs) break;
    for (const cursor = new RecordCursor(batch); cursor.next();) {
      const { offsetDelta, timestampMs } = cursor;
      const at = baseOffsetOf(batch) + offsetDelta;
      if (at < baseOffset || timestampMs <= (best?.timestampMs ?? -Infinity)) continue;
      best = { found: true, offset: at, timestampMs, leaderEpoch: leaderEpochOf(batch) };
      if (timestampMs >= wantedMs) return best;
    }
    offset = endOffsetOf(batch);
  }
  return fromMs === undefined ? best : undefined;
}

/** A copy that a move took away meanwhile looks empty, which must not pass for the partition's state. */
function readDisk<Value>(
  { host, partition: { log, label } }: ReplicaContext,
  refuse: (why: Failure) => void,
  reading: Promise<Value>,
  answer: (value: Value) => void,
): void {
  const gone = () => failure('NOT_LEADER', `Node ${host.nodeId} no longer holds ${label}.`);
  reading.then(
    (value) => (log.isDeleted ? refuse(gone()) : answer(value)),
    (error) => refuse(readFailure(host, error)),
  );
}

/** Damage is the reader's to wait out. Any other failure of the disk stops the node. */
function readFailure(host: ReplicaHost, error: unknown): Failure {
  if (error instanceof KeelsonError && error.retriable) return failure(error.code, error.message);
  host.fail(error);
  return failure('STORAGE_FAILED', error instanceof Error ? error.message : String(error));
}
