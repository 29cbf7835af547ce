import { unwrap } from '../../model/errors.ts';
import type { Handlers } from './handler.ts';
import { findOffset, isolationOf } from './offsets.ts';
import { formatHandle } from './producer-handle.ts';
import { freshTopic, resolveTopic } from './requests.ts';

export const logHandlers = {
  async OpenProducer({ topic: name }, { operations }, leftMs) {
    const topic = name ? await freshTopic(operations, name, 0, leftMs) : undefined;
    const producerId = unwrap(await operations.newProducerId(leftMs()));
    if (!topic) return { producerId };
    const handle = { producerId, partitionCount: topic.partitions.length, topicId: topic.id };
    return { producerHandle: formatHandle(handle), producerId };
  },

  async FindOffset(request, { operations }, leftMs) {
    const isolation = isolationOf(request);
    const topicId = unwrap(await resolveTopic(operations, request, leftMs)).id;
    const where = { topicId, partition: request.partition, isolation, timeoutMs: leftMs() };
    const { found, offset, timestampMs } = await findOffset(operations, where, request);
    return { offset, timestampMs: found && request.timestampMs !== null ? timestampMs : null };
  },
} satisfies Partial<Handlers>;
