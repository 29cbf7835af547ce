import { LARGEST_RESPONSE_BYTES } from '../api/grpc/contract.ts';
import { KeelsonError } from '../model/errors.ts';
import type { BadRecordError, OffsetGapError } from './consumer-errors.ts';
import {
  isolationToWire,
  MAX_INT32,
  oneOf,
  positionToWire,
  wholeNumber,
  type Isolation,
  type Place,
  type TopicPartition,
} from './inputs.ts';
import type { Deserializers } from './serialization.ts';

export interface ConsumerRecord<Key = Buffer, Value = Buffer> extends TopicPartition {
  readonly offset: number;
  readonly timestampMs: number;
  readonly key: Key | null;
  readonly value: Value | null;
  readonly headers: readonly { readonly key: string; readonly value: Buffer | null }[];
}

type Listener<Event> = ((event: Event) => unknown) | undefined;

/** Listeners run, and are awaited, inside a request for records: never beside the work on one. */
export interface ConsumerOptions<Key = Buffer, Value = Buffer> {
  /** Shares the partitions, and keeps the offsets. With none, the consumer reads all by itself. */
  readonly group?: string | undefined;
  readonly topics?: readonly string[] | undefined;
  /** Also every topic, now or later, whose whole name matches this RE2 expression. */
  readonly pattern?: string | undefined;
  /** In place of topics: reads just these, and joins no group. It may still commit to `group`. */
  readonly partitions?:
    | readonly (TopicPartition & { readonly from?: Place | number | undefined })[]
    | undefined;
  /** Where to begin in a partition that has no committed offset. The default is the start. */
  readonly from?: 'start' | 'end' | undefined;
  readonly isolation?: Isolation | undefined;
  readonly deserializers?: Deserializers<Key, Value> | undefined;
  /** The most records that `poll` and `batches` give at once. The default is 500. */
  readonly maxPollRecords?: number | undefined;
  /** How much is fetched ahead. The default is 4 MiB. */
  readonly prefetchBytes?: number | undefined;
  /** Commits the finished records, now and then, at revocation and at close. On by default. */
  readonly autoCommit?: boolean | undefined;
  /** The default is five seconds. */
  readonly autoCommitIntervalMs?: number | undefined;
  readonly assignor?: 'range' | 'roundrobin' | 'sticky' | undefined;
  /** A name that outlives the process, whose successor takes its partitions with no rebalance. */
  readonly instanceId?: string | undefined;
  /** Shown by `describeGroup`. */
  readonly clientId?: string | undefined;
  /** How long the group waits for a member that has no connection. */
  readonly sessionTimeoutMs?: number | undefined;
  /** How long the work on one poll's records may take. The default is five minutes. */
  readonly processingTimeoutMs?: number | undefined;
  /** Runs before any record of the new partitions is given out, so it may `seek`. */
  readonly onAssigned?: Listener<TopicPartition[]>;
  /** Runs while the partitions can still be committed, and nobody else has them. */
  readonly onRevoked?: Listener<TopicPartition[]>;
  /** The member has lapsed, so others may have had these partitions already. */
  readonly onLost?: Listener<TopicPartition[]>;
  /** If it returns, the record is skipped. Without it, the request for records throws the error. */
  readonly onBadRecord?: Listener<BadRecordError>;
  /** If it returns, reading goes on from the oldest record. Without it, the error is thrown. */
  readonly onOffsetGap?: Listener<OffsetGapError>;
  /** Ends every loop over the consumer, without an error. */
  readonly signal?: AbortSignal | undefined;
}

function checkSources({ group, topics, pattern, partitions }: ConsumerOptions<unknown, unknown>) {
  const refuse = (message: string) => new KeelsonError('INVALID_REQUEST', message);
  if (group === '') throw new KeelsonError('INVALID_GROUP_ID', 'A group id cannot be empty.');
  if (topics !== undefined && !Array.isArray(topics))
    throw refuse('topics must be a list of names.');
  if (pattern !== undefined && typeof pattern !== 'string') {
    throw new KeelsonError('INVALID_PATTERN', 'pattern must be text, in the syntax of RE2.');
  }
  if (Boolean(topics?.length || pattern) === Boolean(partitions?.length)) {
    throw refuse('A consumer needs either topics or a pattern, or else partitions.');
  }
  for (const { partition } of partitions ?? []) wholeNumber('partition', partition);
}

export function consumerSettings(options: ConsumerOptions<unknown, unknown>) {
  checkSources(options);
  const { group, partitions, assignor, sessionTimeoutMs, from = 'start' } = options;
  const positive = (name: string, value: number) => wholeNumber(name, value, MAX_INT32, 1);
  const named = assignor && oneOf('assignor', assignor, ['range', 'roundrobin', 'sticky']);
  return {
    group,
    from,
    isMember: group !== undefined && !partitions?.length,
    autoCommit: group !== undefined && (options.autoCommit ?? true),
    autoCommitIntervalMs: positive('autoCommitIntervalMs', options.autoCommitIntervalMs ?? 5000),
    maxPollRecords: positive('maxPollRecords', options.maxPollRecords ?? 500),
    prefetchBytes: positive('prefetchBytes', options.prefetchBytes ?? 4 * 1024 * 1024),
    subscription: {
      group: partitions?.length ? '' : group,
      topics: [...(options.topics ?? [])],
      pattern: options.pattern,
      start: positionToWire(from),
      isolation: isolationToWire(options.isolation),
      assignor: named === 'sticky' ? 'uniform' : named,
      instanceId: options.instanceId,
      clientId: options.clientId,
      sessionTimeoutMs:
        sessionTimeoutMs === undefined ? 0 : positive('sessionTimeoutMs', sessionTimeoutMs),
      processingTimeoutMs: positive('processingTimeoutMs', options.processingTimeoutMs ?? 300_000),
      encoded: true,
      maxResponseBytes: LARGEST_RESPONSE_BYTES,
    },
  };
}

export type ConsumerSettings = ReturnType<typeof consumerSettings>;
