/** Transactions as an operator sees them, as plain data with the pages joined. */
import type { keelson } from '#generated/api';
import type { CallOptions } from './cancellation.ts';
import { describeTopic } from './descriptions.ts';
import { nameOf } from './held-partition.ts';
import { wholeNumber, type TopicPartition } from './inputs.ts';
import type { Nodes } from './nodes.ts';

export interface TransactionSummary {
  readonly transactionalId: string;
  readonly producerId: number;
  /** As Kafka names it, such as `Ongoing` or `CompleteCommit`. */
  readonly state: string;
}

export interface TransactionDescription extends TransactionSummary {
  readonly producerEpoch: number;
  readonly transactionTimeoutMs: number;
  /** When the open transaction began. */
  readonly startTimeMs: number | null;
  readonly partitions: TopicPartition[];
  /** The node that coordinates it. */
  readonly coordinator: number;
}

export interface BlockingTransaction extends TopicPartition {
  /** Its first record, at which readers wait. */
  readonly startOffset: number;
  /** Null if no coordinator knows of the producer. */
  readonly transactionalId: string | null;
  readonly producerId: number;
  readonly producerEpoch: number;
  /** Of its last write to the partition. */
  readonly lastTimestampMs: number;
}

const PARTITIONS_AT_ONCE = 32;

function toSummary({
  transactionalId,
  producerId,
  state,
}: keelson.v1.TransactionSummary): TransactionSummary {
  return { transactionalId, producerId, state };
}

export async function listTransactions(
  nodes: Nodes,
  options?: CallOptions,
): Promise<TransactionSummary[]> {
  let transactions: TransactionSummary[] = [];
  for (;;) {
    const after = transactions.at(-1)?.transactionalId;
    const page = await nodes.request('ListTransactions', { after }, 'reads', options);
    transactions = transactions.concat(page.transactions.map(toSummary));
    if (!page.more) return transactions;
  }
}

export async function describeTransaction(
  nodes: Nodes,
  transactionalId: string,
  options?: CallOptions,
): Promise<TransactionDescription> {
  const found = await nodes.request('DescribeTransaction', { transactionalId }, 'reads', options);
  const { producerEpoch, transactionTimeoutMs, startTimeMs, coordinator } = found;
  const partitions = found.partitions.map(nameOf);
  return {
    ...toSummary(found.transaction!),
    producerEpoch,
    transactionTimeoutMs,
    startTimeMs,
    partitions,
    coordinator,
  };
}

export async function findBlockingTransactions(
  nodes: Nodes,
  topic: string,
  { partition, signal }: CallOptions & { readonly partition?: number | undefined } = {},
): Promise<BlockingTransaction[]> {
  const oldestIn = async (partition: number) => {
    const { producers } = await nodes.request('DescribeProducers', { topic, partition }, 'reads', {
      signal,
    });
    const startOffset = producers[0]?.transactionStartOffset ?? null;
    if (startOffset === null) return [];
    const { producerId, producerEpoch, lastTimestampMs } = producers[0]!;
    return [{ topic, partition, startOffset, producerId, producerEpoch, lastTimestampMs }];
  };
  const partitions =
    partition === undefined
      ? [...(await describeTopic(nodes, topic, { signal })).partitions.keys()]
      : [wholeNumber('partition', partition)];
  const blocking = [];
  while (partitions.length > 0) {
    blocking.push(
      ...(await Promise.all(partitions.splice(0, PARTITIONS_AT_ONCE).map(oldestIn))).flat(),
    );
  }
  const known = blocking.length > 0 ? await listTransactions(nodes, { signal }) : [];
  const ids = new Map(
    known.map(({ producerId, transactionalId }) => [producerId, transactionalId]),
  );
  return blocking.map((each) => ({ ...each, transactionalId: ids.get(each.producerId) ?? null }));
}
