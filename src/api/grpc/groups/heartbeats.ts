import type { Result } from '../../../model/errors.ts';
import type { Heartbeat, Membership } from '../../../model/group-operations.ts';
import type { Uuid } from '../../../model/ids.ts';
import type { ServiceContext } from '../requests.ts';
import type { Holdings } from './holdings.ts';
import { processingTimeoutOf, type Subscription } from './subscription.ts';

/** What one call tells a member's coordinator, and how long a session that has earned it. */
export class Heartbeats {
  /** Zero until the coordinator has answered. */
  sessionTimeoutMs = 0;
  readonly #context: ServiceContext;
  readonly #holdings: Holdings;
  /** The subscription as the coordinator last heard it from this call. */
  #told: Subscription | undefined;
  #renewedMs = 0;

  constructor(context: ServiceContext, holdings: Holdings) {
    this.#context = context;
    this.#holdings = holdings;
  }

  get sessionLeftMs(): number {
    const elapsedMs = this.#context.clock.monotonicMs() - this.#renewedMs;
    return Math.max(0, Math.floor(this.sessionTimeoutMs - elapsedMs));
  }

  tell(
    fields: Partial<Heartbeat> & { timeoutMs: number },
  ): Promise<Result<Membership>> | undefined {
    const { groupId, member } = this.#holdings;
    if (!member.memberId) return undefined;
    const request = { groupId, member, origin: 'grpc', forward: true, ...fields } as const;
    return this.#context.operations.groups.heartbeat(request);
  }

  async send(
    subscription: Subscription,
    waitMs: number,
    timeoutMs: number,
  ): Promise<Result<Membership>> {
    const { operations, clock } = this.#context;
    const { groupId, member } = this.#holdings;
    const owned = new Map<Uuid, number[]>();
    for (const { topicId, partition } of this.#holdings.all) {
      if (!owned.get(topicId)?.push(partition)) owned.set(topicId, [partition]);
    }
    const sentMs = clock.monotonicMs();
    const answer = await operations.groups.heartbeat({
      ...(this.#told === subscription ? undefined : termsOf(subscription)),
      origin: 'grpc',
      groupId,
      member,
      owned: Array.from(owned, ([topicId, partitions]) => ({ topicId, partitions })),
      processingTimeoutMs: 0,
      waitMs,
      timeoutMs,
      forward: true,
    });
    if (!answer.ok) return answer;
    this.#told = subscription;
    this.sessionTimeoutMs = answer.value.sessionTimeoutMs;
    this.#renewedMs = Math.max(this.#renewedMs, sentMs);
    return answer;
  }
}

function termsOf(subscription: Subscription): Partial<Heartbeat> {
  const { topics, pattern, assignor, clientId, sessionTimeoutMs } = subscription;
  return {
    topics,
    pattern,
    clientId,
    assignor: assignor || undefined,
    sessionTimeoutMs: sessionTimeoutMs || undefined,
    rebalanceTimeoutMs: processingTimeoutOf(subscription),
  };
}
