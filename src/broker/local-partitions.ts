import type { Request } from '../actors/replica/context.ts';
import { failure, type Reply } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';
import type * as op from '../model/operations.ts';
import type { Clock } from '../platform/ports.ts';
import type { Replicas } from './replicas.ts';

/** One place where a partition call can be tried: this node, or another. */
export interface PartitionServer {
  append(request: op.AppendRequest, deadlineMs: number, reply: Reply<op.Appended>): void;
  fetch(request: op.FetchRequest, deadlineMs: number, reply: Reply<op.Fetched>): void;
  findOffset(request: op.OffsetRequest, deadlineMs: number, reply: Reply<op.FoundOffset>): void;
}

/** Puts calls in the mailboxes of this node's replicas. */
export class LocalPartitions implements PartitionServer {
  readonly #nodeId: number;
  readonly #replicas: Replicas;
  readonly #clock: Clock;

  constructor(nodeId: number, replicas: Replicas, clock: Clock) {
    this.#nodeId = nodeId;
    this.#replicas = replicas;
    this.#clock = clock;
  }

  append(request: op.AppendRequest, deadlineMs: number, reply: Reply<op.Appended>): void {
    this.#send({ type: 'append', request, deadlineMs, reply });
  }

  findOffset(request: op.OffsetRequest, deadlineMs: number, reply: Reply<op.FoundOffset>): void {
    this.#send({ type: 'findOffset', request, deadlineMs, reply });
  }

  /** A replica answers at once with what it has. The wait for more happens here. */
  fetch(request: op.FetchRequest, deadlineMs: number, reply: Reply<op.Fetched>): void {
    if (request.maxWaitMs <= 0) return this.#send({ type: 'fetch', request, deadlineMs, reply });
    const clock = this.#clock;
    const untilMs = Math.min(deadlineMs, clock.monotonicMs() + request.maxWaitMs);
    const readableOffset = (fetched: op.Fetched) =>
      request.isolation === 'committed' ? fetched.lastStableOffset : fetched.highWatermark;
    const attempt = (): void => this.#send({ type: 'fetch', request, deadlineMs, reply: onResult });
    const onResult: Reply<op.Fetched> = (result) => {
      const waitMs = untilMs - clock.monotonicMs();
      if (!result.ok || readableOffset(result.value) > request.offset || waitMs < 1)
        return reply(result);
      const wake = () => {
        unwatch();
        clock.clearTimeout(timer);
        clock.defer(attempt);
      };
      const unwatch = this.watch(request.topicId, request.partition, wake);
      const timer = clock.setTimeout(wake, waitMs);
    };
    attempt();
  }

  watch(topicId: Uuid, partition: number, listener: () => void): () => void {
    const watchers = this.#replicas.get(topicId, partition)?.partition.watchers;
    watchers?.add(listener);
    return () => watchers?.delete(listener);
  }

  #send(event: Request): void {
    const replica = this.#replicas.get(event.request.topicId, event.request.partition);
    if (replica) replica.actor.send(event);
    else
      event.reply(failure('NOT_LEADER', `Node ${this.#nodeId} has no replica of that partition.`));
  }
}
