import { KeelsonError } from '../../model/errors.ts';
import type { Operation } from '../history.ts';
import { readEndOffset } from './readers.ts';
import type { Stub } from './stub.ts';
import { logOf, orRefusal, type Target, type Worker, type Workload } from './worker.ts';

type AppendOptions = Pick<Operation<'append'>, 'acks' | 'expectedOffset'>;

/** Through the client, which finds the leader and retries what surely failed. */
function append(worker: Worker, target: Target, options: AppendOptions) {
  const values = worker.newValues();
  const records = values.map((value) => worker.recordOf(value));
  return worker.attempt({ type: 'append', log: logOf(target), values, ...options }, async () => {
    const offset = await worker.client.append(target.topic, target.partition, records, options);
    return { offset: options.acks === 'none' ? undefined : offset };
  });
}

/** Fixes a request's bytes, so that it can be sent more than once. */
function produceRequest(
  worker: Worker,
  { topic, topicId, partition }: Target,
  values: readonly string[],
  fields: { expectedOffset?: number; producerHandle?: string; sequence?: number },
) {
  const records = values.map((value) => ({ ...worker.recordOf(value), partition }));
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
  const values = worker.newValues();
  const send = produceRequest(worker, target, values, { expectedOffset });
  const log = logOf(target);
  const request = { log, values, expectedOffset, mayBeDeleted };
  return worker.attempt({ type: 'append', acks: 'all', ...request }, () => send(stub));
}

export const plainWriter: Workload = async (worker, targets, pace) => {
  while (await pace.next()) {
    const target = worker.random.pick(targets);
    if (worker.random.chance(0.5)) await append(worker, target, { acks: 'all' });
    else await appendOnce(worker, target, {});
  }
};

export const carelessWriter: Workload = async (worker, targets, pace) => {
  const { random } = worker;
  while (await pace.next()) {
    await append(worker, random.pick(targets), { acks: random.pick(['leader', 'none'] as const) });
  }
};

/** A compare-and-set on the end of the log. */
export const conditionalWriter: Workload = async (worker, targets, pace) => {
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
export const retryingWriter: Workload = async (worker, targets, pace) => {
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
    const values = worker.newValues();
    const send = produceRequest(worker, target, values, { producerHandle, sequence: sequence++ });
    const request = { log: logOf(target), values, producer: worker.name };
    await worker.attempt({ type: 'append', acks: 'all', ...request }, async () => {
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
export const batchingWriter: Workload = async (worker, targets, pace) => {
  const { random, history, name } = worker;
  const { topic } = random.pick(targets);
  const partitions = targets.filter((target) => target.topic === topic);
  const writes: Operation<'append'>[] = [];
  const open = () =>
    worker.client.producer(topic, {
      compression: random.pick(['none', 'none', 'gzip', 'snappy', 'lz4'] as const),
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
    for (const value of worker.newValues()) {
      const target = random.pick(partitions);
      const request = { log: logOf(target), values: [value], producer: name };
      writes.push(history.invoke(name, { type: 'append', acks: 'all', ...request }));
      producer.write({ ...worker.recordOf(value), partition: target.partition });
    }
  }
  await orRefusal(producer.close());
};
