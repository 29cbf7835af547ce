import { wire } from '../../api/grpc/contract.ts';
import { ofType } from '../history.ts';
import { notYet, type Auditor } from './auditor.ts';
import { clientJob, streamJob } from './client-members.ts';
import { coordinatorSettings, drainInput, offsetReader } from './groups.ts';
import { lives } from './lives.ts';
import { INPUT } from './membership.ts';
import { streamReader } from './readers.ts';
import { logOf, type Target } from './records.ts';
import { stubCommitter, stubJob } from './stub-jobs.ts';
import { OUTPUTS } from './transaction-notes.ts';
import { only, type Role, type Workload } from './workload.ts';
import { plainWriter } from './writers.ts';

const LEDGER = 'ledger';

/** Tells the checkers that each record of the input is owed an output in each role. */
export const notePipelines =
  (roles: readonly string[]): Role =>
  (worker, targets) => {
    for (const target of worker.partitionsOf(targets, INPUT)) {
      worker.history.note(worker.name, { type: 'pipeline', log: logOf(target), roles });
    }
    return Promise.resolve();
  };

/** With no help from a successor, whatever was left open must time out. */
export async function awaitStability(auditor: Auditor, targets: readonly Target[]): Promise<void> {
  const endOf = async ({ topic, partition }: Target, isolation: number) => {
    const request = { topic, partition, position: wire.Position.POSITION_END, isolation };
    return (await auditor.stub().call('FindOffset', request)).offset;
  };
  for (const target of targets) {
    let end: number | undefined;
    await auditor.demand(`${logOf(target)} is stable to its end`, async () => {
      end ??= await endOf(target, wire.Isolation.ISOLATION_READ_UNCOMMITTED);
      const stable = await endOf(target, wire.Isolation.ISOLATION_READ_COMMITTED);
      if (stable < end) throw notYet(`A transaction is open at offset ${stable}.`);
    });
  }
}

/** A request that straggles must not commit between the final reads of two partitions. */
export async function fenceProducers(auditor: Auditor, targets: readonly Target[]): Promise<void> {
  await awaitStability(auditor, targets);
  const starts = ofType(auditor.history.operations, 'start-producer');
  for (const transactionalId of new Set(starts.map((start) => start.transactionalId))) {
    const fence = () => auditor.stub().call('OpenTransactionalProducer', { transactionalId });
    await auditor.demand(`${transactionalId} starts again`, fence);
  }
}

/** Jobs read, process and write, while some of their input is itself written in transactions. */
export const transactionsWorkload: Workload = {
  name: 'transactions',
  quota: { faults: 8, acknowledged: 200, byType: { 'commit-transaction': 15, consume: 10 } },
  rarePaths: [
    'transaction.fenced',
    'transaction.timed-out',
    'transaction.zombie-refused',
    'transaction.write-refused',
    'transaction.interrupted',
    'transaction.decision-inherited',
    'transaction.markers-retried',
    'group.commit-fenced',
    'group.offsets-unstable',
    'cleaner.compacted',
    'cleaner.purged',
  ],
  settings: coordinatorSettings,
  topics: (random, drawReplicaCount) =>
    [
      { name: INPUT, partitions: random.integer(1, 3) },
      { name: LEDGER, partitions: 1 },
      { name: 'left', partitions: random.integer(1, 2) },
      // No key repeats, so compaction may remove only markers and what was aborted.
      {
        name: 'right',
        partitions: 1,
        keyCount: Infinity,
        settings: { 'cleanup.policy': 'compact' },
      },
    ].map((topic) => ({ ...topic, replicas: drawReplicaCount() })),
  cast({ random }) {
    // The stream helper's state is right only if it takes every input.
    const job = lives(random.chance(0.25) ? [streamJob] : [stubJob, clientJob]);
    return {
      soloists: {
        setup: notePipelines(OUTPUTS),
        commits: lives([stubCommitter(LEDGER, INPUT)], 'healed'),
      },
      roles: {
        plain: only([INPUT], plainWriter),
        reader: only(OUTPUTS, streamReader),
        offsets: offsetReader,
      },
      consumers: { jobA: job, jobB: job },
      async drain(auditor, targets) {
        await awaitStability(auditor, targets);
        await drainInput(auditor, targets);
      },
      settle: fenceProducers,
    };
  },
};
