/** What every call does with its request: decode it, budget its time, and find its topic. */
import type { ByteRate } from '../../model/access-operations.ts';
import type { TopicState } from '../../model/cluster.ts';
import {
  failure,
  KeelsonError,
  success,
  unwrap,
  type Failure,
  type Result,
} from '../../model/errors.ts';
import { quote, type Uuid } from '../../model/ids.ts';
import type { Operations } from '../../model/operations.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import { decode, type MethodName, type Received } from './contract.ts';
import { checkProduceCounts, checkTransactCounts } from './produce-limits.ts';
import type { Tails } from './reading/tails.ts';

/** One per call. */
export interface ServiceContext {
  /** The caller's own. */
  readonly operations: Operations;
  /** Counts bytes, or none, against the caller's quota. Gives how long it must then wait. */
  readonly charge: (rate: ByteRate, bytes: number) => number;
  /** How many bytes of records the call should fetch at most, as memory now stands. */
  readonly shareBytes: () => number;
  /** Counts a fetch in advance, or all that wait for the disk would get the same room. 0 ends that. */
  readonly reserve: (bytes: number) => void;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly tails: Tails;
}

const DEFAULT_WAIT_MS = 30_000;

/** An operation may outlast its timeout by a tick, and the answer still has to travel. */
const REPLY_MARGIN_MS = 150;

/** For every request that carries no records. */
const MAX_SMALL_REQUEST_BYTES = 1024 * 1024;

export const invalid = (message: string): Failure => failure('INVALID_REQUEST', message);

/** Throws a refusal, if there is one. */
export function enforce(refusal: Failure | undefined): void {
  if (refusal) throw KeelsonError.from(refusal);
}

export const stopping = failure('UNAVAILABLE', 'The node is stopping.');

/** How long to wait for the cluster, so that the caller hears the cause and not only its own deadline. */
export function waitWithin(timeoutMs: number, askedMs = 0): number {
  if (timeoutMs === Infinity) return askedMs || DEFAULT_WAIT_MS;
  const usableMs = Math.ceil(Math.max(timeoutMs - REPLY_MARGIN_MS, timeoutMs / 2, 1));
  return Math.min(usableMs, askedMs || Infinity);
}

/** Shares one timeout among steps that follow each other. */
export function countdown(clock: Clock, timeoutMs: number): () => number {
  const deadlineMs = clock.monotonicMs() + timeoutMs;
  return () => Math.max(1, Math.ceil(deadlineMs - clock.monotonicMs()));
}

const limits: Partial<Record<MethodName, typeof checkSize>> = {
  Produce: checkProduceCounts,
  ProduceStream: checkProduceCounts,
  Transact: checkTransactCounts,
};

export function decodeRequest<Name extends MethodName>(
  name: Name,
  bytes: Buffer,
): Result<Received<Name, 'request'>> {
  try {
    return (limits[name] ?? checkSize)(bytes) ?? success(decode(name, 'request', bytes));
  } catch (error) {
    return invalid(`The bytes are not a ${name} request: ${(error as Error).message}.`);
  }
}

function checkSize({ length }: Buffer): Failure | undefined {
  if (length <= MAX_SMALL_REQUEST_BYTES) return undefined;
  const message = `The request has ${length} bytes, and the limit is ${MAX_SMALL_REQUEST_BYTES}.`;
  return failure('REQUEST_TOO_LARGE', message);
}

/** An int64 from the wire that a number holds exactly. Absent is fine. */
export function checkWholeNumber(field: string, value: number | null): Failure | undefined {
  if (value === null || (Number.isSafeInteger(value) && value >= 0)) return undefined;
  return invalid(`${field} must be from 0 to ${Number.MAX_SAFE_INTEGER}, not ${value}.`);
}

/** A topic, with the highest partition that the caller needs, and the id that it expects if any. */
export interface TopicNeed {
  readonly topic: string;
  readonly partition: number;
  readonly topicId?: Uuid;
}

/** Without waiting, if this node's view has it. */
export function knownTopic(operations: Operations, need: TopicNeed): TopicState | undefined {
  const topic = operations.cluster.topicsByName.get(need.topic);
  if (!topic?.partitions[need.partition]) return undefined;
  return !need.topicId || need.topicId === topic.id ? topic : undefined;
}

/** Refuses only on a fresh view, and always with the outcome `failed`, since it changes nothing. */
export async function resolveTopic(
  operations: Operations,
  need: TopicNeed,
  leftMs: () => number,
): Promise<Result<TopicState>> {
  const named = operations.cluster.topicsByName.get(need.topic);
  if (need.topicId && named && named.id !== need.topicId) {
    const refreshed = await operations.refreshCluster(leftMs());
    if (!refreshed.ok) return failure(refreshed.code, refreshed.message);
  }
  const found = await operations.findTopic(need.topic, need.partition, leftMs());
  if (!found.ok) return failure(found.code, found.message);
  if (!need.topicId || found.value.id === need.topicId) return found;
  const message = `The topic ${quote(need.topic)} with id ${quote(need.topicId)} does not exist: another has that name now.`;
  return failure('UNKNOWN_TOPIC', message);
}

/** As it is after every change that was acknowledged before. Rejects with a `KeelsonError`. */
export async function freshTopic(
  operations: Operations,
  name: string,
  partition: number,
  leftMs: () => number,
): Promise<TopicState> {
  unwrap(await operations.refreshCluster(leftMs()));
  return unwrap(await operations.findTopic(name, partition, leftMs()));
}

/** Brings the node's view up to date if it lacks one of these. What it lacks then is gone. */
export async function learnPartitions(
  operations: Operations,
  partitions: readonly { readonly topicId: Uuid; readonly partition: number }[],
  leftMs: () => number,
): Promise<void> {
  const { topicsById } = operations.cluster;
  if (partitions.every((each) => topicsById.get(each.topicId)?.partitions[each.partition])) return;
  unwrap(await operations.refreshCluster(leftMs()));
}

/** What a handler threw, as the caller should hear it. */
export function failureOf(error: unknown, logger: Logger): Failure {
  if (error instanceof KeelsonError) return failure(error.code, error.message, error.outcome);
  logger.error('grpc.failed', { error: error instanceof Error ? error.stack : error });
  return failure(
    'INTERNAL',
    'The node met an error that it did not expect; see its log.',
    'unknown',
  );
}
