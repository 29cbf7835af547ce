import type { Uuid } from '../../model/ids.ts';

/** All that routing depends on besides the request, so that every node routes a retry alike. */
export interface ProducerHandle {
  readonly producerId: number;
  /** Set inside a transaction. */
  readonly producerEpoch?: number;
  readonly partitionCount: number;
  readonly topicId: Uuid;
}

export const formatHandle = ({ producerId, partitionCount, topicId }: ProducerHandle): string =>
  `${producerId}.${partitionCount}.${topicId}`;

export function parseHandle(text: string): ProducerHandle | undefined {
  const [, id, count, topicId] = /^(\d{1,15})\.([1-9]\d{0,8})\.([\w-]{22})$/.exec(text) ?? [];
  return topicId ? { producerId: Number(id), partitionCount: Number(count), topicId } : undefined;
}
