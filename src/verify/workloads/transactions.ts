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
import type { Role, Workload } from './workload.ts';
import { plainWriter } from './writers.ts';

const LEDGER = 'ledger';

const only =
  (topics: readonly string[], role: Role): Role =>
  (worker, targets, pace) =>
    role(worker, worker.partitionsOf(targets, ...topics), pace);

const notePipelines: Role = ({ history, name }, targets) => {
  for (const target of targets) {
    history.note(name, { type: 'pipeline', log: logOf(target), roles: OUTPUTS });
  }
  return Promise.resolve();
};

/** With no help from a successor, whatever was left open must time out. */
async function awaitStability(auditor: Auditor, targets: readonly Target[]): Promise<void> {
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

/** Jobs read, process and write, while some of their input is itself written in transactions. */
export const transactionsWorkload: Workload = {
  quota: { faults: 8, acknowledged: 200, byType: { 'commit-transaction': 15, consume: 10 } },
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
        setup: only([INPUT], notePipelines),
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
      // A request that straggles must not commit between the final reads of two partitions.
      async settle(auditor, targets) {
        await awaitStability(auditor, targets);
        const starts = ofType(auditor.history.operations, 'start-producer');
        for (const transactionalId of new Set(starts.map((start) => start.transactionalId))) {
          const fence = () => auditor.stub().call('OpenTransactionalProducer', { transactionalId });
          await auditor.demand(`${transactionalId} starts again`, fence);
        }
      },
    };
  },
};
