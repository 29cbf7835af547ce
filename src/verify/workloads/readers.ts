import { wire } from '../../api/grpc/contract.ts';
import { KeelsonError } from '../../model/errors.ts';
import { logOf, seenRecords, type Target } from './records.ts';
import { orRefusal } from './recorder.ts';
import type { Worker } from './worker.ts';
import type { Role } from './workload.ts';

export function readEndOffset(worker: Worker, target: Target) {
  const { topic, partition } = target;
  const position = wire.Position.POSITION_END;
  return worker.attempt({ type: 'end-offset', log: logOf(target) }, async () => ({
    offset: worker.random.chance(0.3)
      ? await worker.client.findOffset(topic, partition, 'end')
      : (await worker.stub().call('FindOffset', { topic, partition, position })).offset,
  }));
}

export function readStartOffset(worker: Worker, target: Target, stub = worker.stub()) {
  const { topic, partition } = target;
  const position = wire.Position.POSITION_START;
  return worker.attempt({ type: 'start-offset', log: logOf(target) }, async () => ({
    offset: (await stub.call('FindOffset', { topic, partition, position })).offset,
  }));
}

export const endOffsetReader: Role = async (worker, targets, pace) => {
  while (await pace.next()) await readEndOffset(worker, worker.random.pick(targets));
};

/** Follows one partition for a while, and then another. Now and then it goes back to old records. */
export const streamReader: Role = async (worker, targets, pace) => {
  const { random, history, name } = worker;
  const positions = new Map<Target, number>();
  while (await pace.next()) {
    const target = random.pick(targets);
    const reached = positions.get(target) ?? 0;
    let from = random.chance(0.2) ? random.integer(0, reached) : reached;
    const reader = worker.client.read(target.topic, target.partition, {
      from,
      fromFollower: random.chance(0.5),
      signal: pace.signal(random.integer(200, 4000)),
    });
    const nextStretch = () => history.invoke(name, { type: 'read', log: logOf(target), from });
    let stretch = nextStretch();
    const follow = async () => {
      for await (const records of reader) {
        history.succeed(stretch, { records: seenRecords(records) });
        from = (records.at(-1)?.offset ?? from - 1) + 1;
        positions.set(target, from);
        stretch = nextStretch();
      }
    };
    const ending = await orRefusal(follow());
    if (!(ending instanceof KeelsonError)) continue;
    history.fail(stretch, ending);
    if (ending.code !== 'OFFSET_OUT_OF_RANGE') continue;
    positions.set(target, (await readStartOffset(worker, target)).offset ?? reached);
  }
};

/** Reads in responses so small that a segment takes many, and so is read ahead. */
export const sippingReader: Role = async (worker, targets, pace) => {
  const { random, history, name } = worker;
  const pastLargeRecord = new Map<Target, number>();
  while (await pace.next()) {
    const target = random.pick(targets);
    const startOffset = (await readStartOffset(worker, target)).offset;
    if (startOffset === undefined) continue;
    let from = Math.max(startOffset, pastLargeRecord.get(target) ?? 0);
    pastLargeRecord.delete(target);
    const how = { stopAtEnd: true, maxResponseBytes: 1024, fromFollower: random.chance(0.5) };
    const nextStretch = () => history.invoke(name, { type: 'read', log: logOf(target), from });
    let stretch = nextStretch();
    const ending = await orRefusal(
      worker.stub().follow('Read', { ...target, ...how, offset: from }, ({ records }) => {
        if (records.length === 0) return;
        history.succeed(stretch, { records: seenRecords(records) });
        from = records.at(-1)!.offset + 1;
        stretch = nextStretch();
      }),
    );
    if (ending instanceof KeelsonError && ending.code !== 'RECORD_TOO_LARGE') {
      history.fail(stretch, ending);
      continue;
    }
    history.succeed(stretch, { records: [] });
    if (ending) pastLargeRecord.set(target, from + 1);
  }
};
