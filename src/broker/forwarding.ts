/** A partition call on its way to another node, and on its arrival. */
import type { wire } from '#generated/internal';
import { hasValidChecksum } from '../model/batch-header.ts';
import type { ClusterView } from '../model/cluster.ts';
import { failure, success, type Reply } from '../model/errors.ts';
import type * as op from '../model/operations.ts';
import { encodeFailure, type Answered } from '../peers/calls.ts';
import { batchesOf, type Channel } from '../peers/channel.ts';
import type { Conversation } from '../peers/conversation.ts';
import type { Clock } from '../platform/ports.ts';
import type { PartitionServer } from './local-partitions.ts';

export class RemotePartitions implements PartitionServer {
  readonly #to: Conversation;
  readonly #cluster: ClusterView;
  readonly #clock: Clock;

  constructor(to: Conversation, cluster: ClusterView, clock: Clock) {
    this.#to = to;
    this.#cluster = cluster;
    this.#clock = clock;
  }

  append(request: op.AppendRequest, deadlineMs: number, reply: Reply<op.Appended>): void {
    const call = this.#address(request, deadlineMs);
    const { acks, expectedOffset, sparseSequence, transaction } = request;
    const batch = this.#to.channel.attach([request.batch]);
    call.append = {
      batch,
      leaderOnly: acks === 'leader',
      expectedOffset,
      sparseSequence,
      ...transaction,
    };
    this.#make(call, deadlineMs, reply, ({ answer }) => {
      const { baseOffset, logStartOffset } = answer.appended!;
      return { baseOffset, logStartOffset };
    });
  }

  fetch(request: op.FetchRequest, deadlineMs: number, reply: Reply<op.Fetched>): void {
    const call = this.#address(request, deadlineMs);
    const { offset, maxBytes, maxWaitMs } = request;
    call.fetch = { offset, maxBytes, maxWaitMs, readCommitted: request.isolation === 'committed' };
    this.#make(call, deadlineMs, reply, ({ answer, envelope }) => {
      const { firstBatch, batchCount, highWatermark, logStartOffset } = answer.fetched!;
      const { aborted, lastStableOffset } = answer.fetched!;
      return {
        batches: batchesOf(envelope, firstBatch, batchCount),
        aborted,
        lastStableOffset,
        highWatermark,
        logStartOffset,
      };
    });
  }

  findOffset(request: op.OffsetRequest, deadlineMs: number, reply: Reply<op.FoundOffset>): void {
    const call = this.#address(request, deadlineMs);
    call.findOffset = {
      at: request.at,
      value: request.value,
      readCommitted: request.isolation === 'committed',
    };
    this.#make(call, deadlineMs, reply, ({ answer }) => {
      const { found, offset, timestampMs, leaderEpoch } = answer.foundOffset!;
      return { found, offset, timestampMs, leaderEpoch };
    });
  }

  #address(request: op.PartitionRequest, deadlineMs: number): wire.Call.$Properties {
    const { topicId, partition, leaderEpoch } = request;
    const timeoutMs = Math.ceil(deadlineMs - this.#clock.monotonicMs());
    return { topicId, partition, leaderEpoch, timeoutMs, metadataOffset: this.#cluster.offset };
  }

  #make<Value>(
    call: wire.Call.$Properties,
    deadlineMs: number,
    reply: Reply<Value>,
    read: (answered: Answered) => Value,
  ): void {
    this.#to.calls.make(call, deadlineMs, (result) =>
      reply(result.ok ? success(read(result.value)) : result),
    );
  }
}

export function answering<Value>(
  channel: Channel,
  id: number,
  encode: (value: Value) => wire.Answer.$Properties,
): Reply<Value> {
  return (result) => {
    const answer = result.ok ? encode(result.value) : { failure: encodeFailure(result) };
    answer.id = id;
    channel.post('answers', answer);
  };
}

const isolationOf = (call: { readCommitted: boolean }): op.Isolation =>
  call.readCommitted ? 'committed' : 'uncommitted';

/** A forwarded call is never forwarded again: its first node decides where to try next. */
export function serveForwarded(
  local: PartitionServer,
  channel: Channel,
  { call, envelope, deadlineMs }: { call: wire.Call; envelope: wire.Envelope; deadlineMs: number },
): void {
  const { id, topicId, partition, timeoutMs, append, fetch, findOffset } = call;
  const leaderEpoch = call.leaderEpoch ?? undefined;
  const forward = false;
  if (append) {
    const reply = answering<op.Appended>(channel, id, (appended) => ({ appended }));
    const batch = envelope.batches[append.batch] as Buffer;
    if (!hasValidChecksum(batch)) {
      return reply(failure('CORRUPT_BATCH', 'The batch was damaged between two nodes.'));
    }
    const acks = append.leaderOnly ? 'leader' : 'all';
    const expectedOffset = append.expectedOffset ?? undefined;
    const { sparseSequence, transactionalId, enrols } = append;
    local.append(
      {
        topicId,
        partition,
        timeoutMs,
        forward,
        leaderEpoch,
        batch,
        acks,
        expectedOffset,
        sparseSequence,
        transaction: transactionalId ? { transactionalId, enrols } : undefined,
      },
      deadlineMs,
      reply,
    );
  } else if (fetch) {
    const { offset, maxBytes, maxWaitMs } = fetch;
    local.fetch(
      {
        topicId,
        partition,
        timeoutMs,
        forward,
        leaderEpoch,
        offset,
        maxBytes,
        maxWaitMs,
        fromFollower: false,
        isolation: isolationOf(fetch),
      },
      deadlineMs,
      answering(channel, id, ({ batches, aborted, ...offsets }) => ({
        fetched: {
          firstBatch: channel.attach(batches),
          batchCount: batches.length,
          aborted: [...aborted],
          ...offsets,
        },
      })),
    );
  } else if (findOffset) {
    const at = findOffset.at as op.OffsetRequest['at'];
    local.findOffset(
      {
        topicId,
        partition,
        timeoutMs,
        forward,
        leaderEpoch,
        at,
        value: findOffset.value,
        isolation: isolationOf(findOffset),
      },
      deadlineMs,
      answering(channel, id, (foundOffset) => ({ foundOffset })),
    );
  }
}
