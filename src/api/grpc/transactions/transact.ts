/** The two calls that commit. A repeat of either gets the first outcome, whatever has changed since. */
import type { keelson } from '#generated/api';
import { isRefusal } from '../../../model/access-operations.ts';
import { KeelsonError, unwrap } from '../../../model/errors.ts';
import type { Operations } from '../../../model/operations.ts';
import type { NamedTransaction, TransactionWrite } from '../../../model/transaction-operations.ts';
import { wire, type Received } from '../contract.ts';
import { consumedOf, enforceAll, lastOffsets, offsetsSince } from '../groups/commits.ts';
import { parseCursor } from '../groups/cursor.ts';
import { batchRecords, checkRequest } from '../produce-request.ts';
import { checkWholeNumber, enforce, resolveTopic, type ServiceContext } from '../requests.ts';
import { parseInstance, parseTransaction, type Instance } from './handles.ts';

type Name = Instance & { readonly sequence: number };

/** Throws a `KeelsonError`. */
export function nameOf({
  producer,
  sequence,
}: {
  producer: string;
  sequence: number | null;
}): Name {
  const instance = unwrap(parseInstance(producer));
  if (sequence === null) throw new KeelsonError('INVALID_REQUEST', 'sequence is required.');
  enforce(checkWholeNumber('sequence', sequence));
  return { ...instance, sequence };
}

export function named(
  { transactionalId, instance, sequence }: Name,
  leftMs: () => number,
): NamedTransaction {
  return { transactionalId, instance, sequence, timeoutMs: leftMs(), forward: true };
}

export async function transact(
  request: Received<'Transact', 'request'>,
  context: ServiceContext,
  leftMs: () => number,
): Promise<{ baseOffsets: number[] }> {
  const { operations } = context;
  const name = nameOf(request);
  const content = await unlessSettled(operations, name, leftMs, async () => {
    const writes = [];
    for (const write of request.writes) {
      writes.push(await batchesOf(write as keelson.v1.Write, name, context, leftMs));
    }
    const consumed = await consumedOf(operations, request, lastOffsets, leftMs);
    return { writes: writes.flat(), consumed: consumed?.offsets.length ? consumed : undefined };
  });
  const whole = { ...named(name, leftMs), writes: [], ...content };
  let result = await operations.transactions.transact(whole);
  if (!result.ok && isRefusal(result)) {
    // An earlier attempt may have committed before the right was taken away.
    const refusal = KeelsonError.from(result);
    await unlessSettled(operations, name, leftMs, () => Promise.reject(refusal));
    result = await operations.transactions.transact({ ...named(name, leftMs), writes: [] });
  }
  return { baseOffsets: [...unwrap(result).baseOffsets] };
}

export async function commitTransaction(
  request: Received<'CommitTransaction', 'request'>,
  { operations }: ServiceContext,
  leftMs: () => number,
): Promise<Record<string, never>> {
  const open = unwrap(parseTransaction(request.transaction));
  await unlessSettled(operations, open, leftMs, async () => {
    const first = request.firstCursor ? parseCursor(request.firstCursor).places : undefined;
    const consumed = await consumedOf(operations, request, offsetsSince(first), leftMs);
    if (!consumed?.offsets.length) return;
    const { transactionalId, producer } = open;
    const transaction = {
      transactionalId,
      producerId: producer.id,
      producerEpoch: producer.epoch,
      enrols: true,
    };
    const offsets = { ...consumed, transaction, timeoutMs: leftMs(), forward: true };
    enforceAll(await operations.groups.commitOffsets(offsets), consumed);
  });
  unwrap(await operations.transactions.finish({ ...named(open, leftMs), commit: true }));
  return {};
}

/**
 * Runs what comes before a commit. If that is refused for good, an earlier attempt may still have
 * committed, before its topic was deleted or its member lapsed, or may be on its way. So the refusal
 * is told only once the transaction is surely aborted. If it has committed, this gives undefined.
 */
async function unlessSettled<Value>(
  operations: Operations,
  name: Name,
  leftMs: () => number,
  prepare: () => Promise<Value>,
): Promise<Value | undefined> {
  try {
    return await prepare();
  } catch (error) {
    if (!(error instanceof KeelsonError) || error.retriable) throw error;
    const ended = await operations.transactions.finish({ ...named(name, leftMs), commit: false });
    if (unwrap(ended) === 'committed') return undefined;
    // A repeat finds its transaction or its epoch over, because the first attempt's refusal aborted it.
    if (error.code === 'INVALID_TRANSACTION_STATE' || error.code === 'INVALID_PRODUCER_EPOCH') {
      throw new KeelsonError('TRANSACTION_ABORTED', 'The transaction was aborted.');
    }
    throw new KeelsonError(error.code, error.message);
  }
}

async function batchesOf(
  write: keelson.v1.Write,
  { instance, sequence }: Name,
  { operations, clock }: ServiceContext,
  leftMs: () => number,
): Promise<TransactionWrite[]> {
  // A job that has nothing to say about some input need not leave the write out.
  if (write.records.length + write.batches.length === 0) return [];
  const checked = unwrap(checkRequest(new wire.ProduceRequest(write)));
  const { request } = checked;
  const topic = unwrap(await resolveTopic(operations, checked, leftMs));
  const rotation = { count: topic.partitions.length, turn: instance + sequence };
  const batches =
    request.batches.length > 0
      ? request.batches
      : unwrap(batchRecords(request, rotation, clock.now()));
  return batches.map(({ partition, data, expectedOffset }) => ({
    topicId: topic.id,
    partition,
    batch: data as Buffer,
    expectedOffset: expectedOffset ?? undefined,
  }));
}
