import { compressions } from '../../model/compression/codecs.ts';
import { KeelsonError } from '../../model/errors.ts';
import { encodeBatch, type NewRecord } from '../../model/records.ts';
import type { Operation } from '../history.ts';
import { readEndOffset } from './readers.ts';
import type { Target } from './records.ts';
import type { Stub } from './stub.ts';
import { orRefusal } from './recorder.ts';
import type { Worker } from './worker.ts';
import type { Role } from './workload.ts';

type AppendOptions = Pick<Operation<'append'>, 'acks' | 'expectedOffset'>;

/** Through the client, which finds the leader and retries what surely failed. */
function append(worker: Worker, target: Target, options: AppendOptions) {
  const { append: request, records } = worker.newWrite(target);
  return worker.attempt({ ...request, ...options }, async () => {
    const offset = await worker.client.append(target.topic, target.partition, records, options);
    return { offset: options.acks === 'none' ? undefined : offset };
  });
}

export const wireRecords = ({ partition }: Target, records: readonly NewRecord[]) =>
  records.map((record) => ({ ...record, headers: [...record.headers], partition }));

interface ProduceFields {
  readonly expectedOffset?: number | undefined;
  readonly producerHandle?: string;
  readonly transaction?: string;
  readonly sequence?: number;
}

/** A request that can be sent more than once. */
export function produceRequest(target: Target, given: readonly NewRecord[], fields: ProduceFields) {
  const { topic, topicId } = target;
  const records = wireRecords(target, given);
  return async (stub: Stub) => {
    const { results } = await stub.call('Produce', { topic, topicId, records, ...fields });
    return { offset: results[0]?.offset ?? undefined };
  };
}

/** One attempt through a stub. */
export function appendOnce(
  worker: Worker,
  target: Target,
  options: { expectedOffset?: number; mayBeDeleted?: boolean; stub?: Stub },
) {
  const { stub = worker.stub(), expectedOffset, mayBeDeleted } = options;
  const { append: request, records } = worker.newWrite(target);
  const send = produceRequest(target, records, { expectedOffset });
  return worker.attempt({ ...request, expectedOffset, mayBeDeleted }, () => send(stub));
}

export const plainWriter: Role = async (worker, targets, pace) => {
  while (await pace.next()) {
    const target = worker.random.pick(targets);
    if (worker.random.chance(0.5)) await append(worker, target, { acks: 'all' });
    else await appendOnce(worker, target, {});
  }
};

export const carelessWriter: Role = async (worker, targets, pace) => {
  const { random } = worker;
  while (await pace.next()) {
    await append(worker, random.pick(targets), { acks: random.pick(['leader', 'none'] as const) });
  }
};

/** Batches of many records, in every codec. */
export const bulkWriter: Role = async (worker, targets, pace) => {
  const { random } = worker;
  while (await pace.next()) {
    const target = random.pick(targets);
    const { append: request, records } = worker.newWrite(target, random.pick([3, 8, 30]));
    const data = encodeBatch(records, { compression: random.pick(compressions) });
    const { topic, partition } = target;
    await worker.attempt(request, async () => {
      const batches = [{ partition, data }];
      const { results } = await worker.stub().call('Produce', { topic, batches });
      return { offset: results[0]?.offset ?? undefined };
    });
  }
};

/** A compare-and-set on the end of the log. */
export const conditionalWriter: Role = async (worker, targets, pace) => {
  const { random } = worker;
  while (await pace.next()) {
    const target = random.pick(targets);
    let { offset: expectedOffset } = await readEndOffset(worker, target);
    while (expectedOffset !== undefined && (await pace.next())) {
      const { offset, values }: Operation<'append'> = random.chance(0.5)
        ? await append(worker, target, { acks: 'all', expectedOffset })
        : await appendOnce(worker, target, { expectedOffset });
      expectedOffset = offset === undefined ? undefined : offset + values.length;
    }
  }
};

/** A stub with a producer handle and a counter, which retries through any node. */
export const retryingWriter: Role = async (worker, targets, pace) => {
  const { topic } = worker.random.pick(targets);
  const partitions = targets.filter((target) => target.topic === topic);
  let producerHandle: string | undefined;
  let sequence = 0;
  while (await pace.next()) {
    if (producerHandle === undefined) {
      const opened = await orRefusal(worker.stub().call('OpenProducer', { topic }));
      if (!(opened instanceof KeelsonError)) ({ producerHandle } = opened);
      continue;
    }
    const target = worker.random.pick(partitions);
    const { append: request, records } = worker.newWrite(target);
    const send = produceRequest(target, records, { producerHandle, sequence: sequence++ });
    await worker.attempt({ ...request, producer: worker.name }, async () => {
      let mayHaveHappened = false;
      for (;;) {
        const result = await orRefusal(send(worker.stub()));
        if (!(result instanceof KeelsonError)) return result;
        mayHaveHappened ||= result.outcome === 'unknown';
        if (result.retriable && worker.random.chance(0.9) && (await pace.next())) continue;
        throw new KeelsonError(result.code, result.message, mayHaveHappened ? 'unknown' : 'failed');
      }
    });
  }
};

/** The client's idempotent producer, with several batches in flight. */
export const batchingWriter: Role = async (worker, targets, pace) => {
  const { random, history, name } = worker;
  const { topic } = random.pick(targets);
  const partitions = targets.filter((target) => target.topic === topic);
  const writes: Operation<'append'>[] = [];
  const open = () =>
    worker.client.producer(topic, {
      compression: random.pick(compressions),
      batchBytes: random.pick([1024, 16_384]),
      lingerMs: random.pick([0, 5]),
      deliveryTimeoutMs: random.pick([1500, 20_000]),
      onOutcome({ recordNumbers, offset, error }) {
        recordNumbers.forEach((recordNumber, index) => {
          if (error) history.fail(writes[recordNumber]!, error);
          else history.succeed(writes[recordNumber]!, { offset: offset + index });
        });
      },
    });
  let producer = await orRefusal(open());
  while (producer instanceof KeelsonError) {
    if (!(await pace.next())) return;
    producer = await orRefusal(open());
  }
  while (await pace.next()) {
    await producer.resume();
    for (let left = random.pick([1, 1, 2, 4]); left > 0; left--) {
      const target = random.pick(partitions);
      const { append: request, records } = worker.newWrite(target, 1);
      writes.push(history.invoke(name, { ...request, producer: name }));
      producer.write({ ...records[0], partition: target.partition });
    }
  }
  await orRefusal(producer.close());
};
