import type { keelson } from '#generated/api';
import { KeelsonError, type Failure } from '../../../model/errors.ts';
import type { TopicPartition } from '../../../model/group-operations.ts';
import { quote } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import { wire } from '../contract.ts';
import { checkResponseLimit } from '../reading/room.ts';
import { checkWholeNumber, enforce, invalid } from '../requests.ts';
import { parseCursor, type ParsedCursor } from './cursor.ts';

export type Subscription = keelson.v1.Subscription;

const DEFAULT_PROCESSING_TIMEOUT_MS = 300_000;

export const processingTimeoutOf = ({ processingTimeoutMs }: Subscription): number =>
  processingTimeoutMs || DEFAULT_PROCESSING_TIMEOUT_MS;

export const beginsAtEnd = ({ start }: Subscription): boolean =>
  start === wire.Position.POSITION_END;

export interface Opening {
  readonly subscription: Subscription;
  readonly cursor: ParsedCursor | undefined;
}

/** What a `Poll`, or the first request of a stream, starts from. Throws a `KeelsonError`. */
export function openingOf(request: {
  subscription: keelson.v1.Subscription.$Properties | null;
  cursor: string;
  seek: readonly unknown[];
}): Opening {
  const subscription = request.subscription as Subscription | null;
  if (!subscription) throw new KeelsonError('INVALID_REQUEST', 'subscription is required.');
  const cursor = request.cursor ? parseCursor(request.cursor) : undefined;
  const { group, topics, pattern } = subscription;
  const namesPartitions = !group && (cursor || request.seek.length > 0);
  if (topics.length === 0 && !pattern && !namesPartitions) {
    throw new KeelsonError('INVALID_REQUEST', 'The subscription names no topics and no pattern.');
  }
  enforce(checkSubscription(subscription) ?? (cursor && checkGroup(cursor, group)));
  return { subscription, cursor };
}

export function checkGroup({ groupId }: ParsedCursor, group: string): Failure | undefined {
  if (groupId === group) return undefined;
  return invalid(`The cursor belongs to group ${quote(groupId)}, not to ${quote(group)}.`);
}

/**
 * Each fetch is checked by itself, but an idle partition is not fetched, and a hidden topic looks
 * like a deleted one. This has such a call end with the true cause. Throws a `KeelsonError`.
 */
export function checkRights(
  { access }: Operations,
  { group, topics }: Subscription,
  held: Iterable<TopicPartition>,
): void {
  if (!access.isEnforced) return;
  if (group) enforce(access.check('Read', 'group', group));
  for (const name of topics) enforce(access.check('Read', 'topic', name));
  // A group takes back by itself what a member's pattern may no longer match.
  for (const { topicId } of group ? [] : held) {
    const found = access.findTopic('Read', topicId, true);
    if (found && 'ok' in found) enforce(found);
  }
}

export function checkSubscription(subscription: Subscription): Failure | undefined {
  const { group, pattern, instanceId, start } = subscription;
  if (!group && (pattern || instanceId)) return invalid('pattern and instance_id need a group.');
  if (wire.Position[start] === undefined) return invalid(`start cannot be ${start}.`);
  return (
    checkResponseLimit(subscription.maxResponseBytes) ??
    checkWholeNumber('session_timeout_ms', subscription.sessionTimeoutMs) ??
    checkWholeNumber('processing_timeout_ms', subscription.processingTimeoutMs)
  );
}
