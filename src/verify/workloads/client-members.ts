/** Members and jobs that use the TypeScript client. */
import type { ConsumerOptions, ConsumerRecord, KeyedState } from '../../client/index.ts';
import type { Bytes } from '../../client/inputs.ts';
import { KeelsonError } from '../../model/errors.ts';
import { groupBy } from '../checkers/group-by.ts';
import type { Operation } from '../history.ts';
import type { Life, Living } from './lives.ts';
import { joiningOptions, Membership } from './membership.ts';
import type { Target } from './records.ts';
import {
  beginCommit,
  planOutputs,
  startProducer,
  TRANSACTION_TIMEOUT_MS,
  type PlannedWrite,
} from './transaction-notes.ts';

const CHANGELOG = 'changelog';
const POLL_TIMEOUT_MS = 400;

function join(life: Life, membership: Membership, options: Partial<ConsumerOptions>) {
  return life.client.consumer({
    ...joiningOptions(life),
    maxPollRecords: life.random.pick([6, 30, 100]),
    ...options,
    onAssigned: (partitions) => partitions.forEach(({ partition }) => membership.own(partition)),
    onRevoked: (partitions) => membership.disown(partitions.map(({ partition }) => partition)),
    onLost: (partitions) => membership.disown(partitions.map(({ partition }) => partition)),
  });
}

function consume(membership: Membership, records: readonly ConsumerRecord[]): void {
  for (const [partition, own] of groupBy(records, (record) => String(record.partition))) {
    membership.consume(Number(partition), own);
  }
}

export const clientMember: Living = async (life, targets) => {
  const membership = new Membership(life, targets);
  const autoCommit = life.random.chance(0.5);
  const consumer = join(life, membership, { autoCommit, autoCommitIntervalMs: 200 });
  while (!life.signal.aborted) {
    const records = await life.call('poll', consumer.poll({ timeoutMs: POLL_TIMEOUT_MS }));
    // It may be killed while it works on them, and then they must not have been committed.
    await life.next();
    if (records instanceof KeelsonError) {
      if (records.retriable) continue;
      break;
    }
    consume(membership, records);
    if (autoCommit) membership.beginCommit();
    else if (!life.slips(0.3)) await membership.commit(() => consumer.commit());
  }
  membership.disown();
  await life.call('close', consumer.close());
};

export const clientJob: Living = async (life, targets) => {
  const producer = await startProducer(life, (options) => life.client.producer(options));
  if (!producer) return;
  const membership = new Membership(life, targets);
  const consumer = join(life, membership, { autoCommit: false });
  for (let number = 0; await life.next(); number++) {
    const records = await life.call('poll', consumer.poll({ timeoutMs: POLL_TIMEOUT_MS }));
    if (records instanceof KeelsonError) {
      if (records.retriable) continue;
      break;
    }
    if (records.length === 0) continue;
    // An abort rewinds the consumer.
    membership.positions.clear();
    consume(membership, records);
    const transaction = `${life.name}#${number}`;
    const commits: Operation[] = [];
    const committing = producer.transaction(
      async (open) => {
        const writes = planOutputs(life, targets, records, { transaction });
        for (const {
          target,
          records: [record],
        } of writes) {
          open.write({ ...record, topic: target.topic, partition: target.partition });
        }
        if (life.random.chance(0.5)) await open.flush();
        if (life.slips(0.1))
          throw new KeelsonError('TRANSACTION_ABORTED', 'The job thought better.');
        if (life.slips(0.02)) await life.sleep(1.2 * TRANSACTION_TIMEOUT_MS);
        commits.push(...beginCommit(life, transaction, writes));
      },
      { consumer },
    );
    const result = await life.settle(
      commits,
      life.call('transaction', committing).then(() => committing),
    );
    const isOver =
      result instanceof KeelsonError &&
      (result.outcome === 'unknown' || result.code === 'PRODUCER_FENCED');
    if (isOver) break;
  }
  membership.disown();
  await life.call('close', consumer.close());
};

/** The client's stream processor. `plan` updates its state for one input, and gives the outputs. */
export const processingJob =
  (
    plan: (
      life: Life,
      targets: readonly Target[],
      record: ConsumerRecord,
      state: KeyedState<number>,
    ) => PlannedWrite[],
  ): Living =>
  async (life, targets) => {
    const membership = new Membership(life, targets);
    const processing = life.client.process<Buffer, Buffer, Bytes, Bytes, number>({
      ...joiningOptions(life),
      transactionalId: life.scoped(life.lineage),
      transactionTimeoutMs: TRANSACTION_TIMEOUT_MS,
      changelog: life.scoped(CHANGELOG),
      signal: life.signal,
      async each(record, { send, state }) {
        membership.positions.clear();
        consume(membership, [record]);
        life.announceCommit();
        for (const { target, records } of plan(life, targets, record, state)) {
          await send({ ...records[0], topic: target.topic, partition: target.partition });
        }
      },
    });
    await life.call('process', processing);
  };

/** Counts the inputs of each partition in its state, and puts the count on each output. */
export const streamJob = processingJob((life, targets, record, state) => {
  const key = String(record.partition);
  const tally = (state.get(key) ?? 0) + 1;
  state.set(key, tally);
  return planOutputs(life, targets, [record], { tally });
});
