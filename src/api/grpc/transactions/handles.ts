/** The opaque texts that stand for a transactional producer, and for one of its transactions. */
import { success, type Result } from '../../../model/errors.ts';
import { quote, type Uuid } from '../../../model/ids.ts';
import type { Producer } from '../../../model/transaction-operations.ts';
import type { ProducerHandle } from '../producer-handle.ts';
import { invalid } from '../requests.ts';
import { MAX_INT32, seal, unseal, within } from '../sealed-text.ts';

const MAX_EPOCH = 2 ** 15 - 1;

export interface Instance {
  readonly transactionalId: string;
  readonly instance: number;
}

export interface OpenTransaction extends Instance {
  readonly sequence: number;
  readonly producer: Producer;
  /** As they were when it began, so that a retry is routed as the first attempt was. */
  readonly topics: readonly { name: string; topicId: Uuid; partitionCount: number }[];
}

export const formatInstance = ({ transactionalId, instance }: Instance): string =>
  seal('producer', (writer) => writer.string(transactionalId).double(instance));

export function parseInstance(text: string): Result<Instance> {
  const instance = unseal('producer', text, (reader) => ({
    transactionalId: reader.string(),
    instance: within(reader.double(), 1),
  }));
  if (instance) return success(instance);
  return invalid(`${quote(text)} is not a producer from OpenTransactionalProducer.`);
}

export const formatTransaction = (open: OpenTransaction): string =>
  seal('transaction', (writer) => {
    writer.string(open.transactionalId).double(open.instance).uint32(open.sequence);
    writer.double(open.producer.id).uint32(open.producer.epoch);
    for (const { name, topicId, partitionCount } of open.topics) {
      writer.string(name).string(topicId).uint32(partitionCount);
    }
  });

export function parseTransaction(text: string): Result<OpenTransaction> {
  const open = unseal('transaction', text, (reader) => {
    const [transactionalId, instance, sequence] = [
      reader.string(),
      within(reader.double(), 1),
      within(reader.uint32(), 0, MAX_INT32),
    ];
    const producer = {
      id: within(reader.double(), 0),
      epoch: within(reader.uint32(), 0, MAX_EPOCH),
    };
    const topics = [];
    while (reader.pos < reader.len) {
      topics.push({
        name: reader.string(),
        topicId: reader.string(),
        partitionCount: within(reader.uint32(), 1),
      });
    }
    return { transactionalId, instance, sequence, producer, topics };
  });
  return open
    ? success(open)
    : invalid(`${quote(text)} is not a transaction from BeginTransaction.`);
}

export function handleIn(
  { producer, topics }: OpenTransaction,
  topic: string,
): ProducerHandle | undefined {
  const named = topics.find(({ name }) => name === topic);
  return named && { ...named, producerId: producer.id, producerEpoch: producer.epoch };
}
