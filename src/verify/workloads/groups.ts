import { KeelsonError } from '../../model/errors.ts';
import type { SettingTexts } from '../../model/settings.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import { notYet, type Auditor } from './auditor.ts';
import { clientMember } from './client-members.ts';
import { classicMember, consumerProtocolMember } from './kafka-members.ts';
import { lives } from './lives.ts';
import { GROUP, INPUT } from './membership.ts';
import { logOf, type Target } from './records.ts';
import { pollingMember, streamingMember } from './stub-members.ts';
import { orRefusal } from './recorder.ts';
import type { Worker } from './worker.ts';
import { eagerCleaning, oneOf, type Role, type Workload } from './workload.ts';
import { batchingWriter, plainWriter } from './writers.ts';

const MAX_PARTITIONS = 6;

/** The group's offset in each partition of the input, from one call. */
async function readOffsets(worker: Worker, targets: readonly Target[]): Promise<number[]> {
  const { history, name } = worker;
  const reads = worker
    .partitionsOf(targets, INPUT)
    .map((target) =>
      history.invoke(name, { type: 'committed-offset', group: GROUP, log: logOf(target) }),
    );
  const response = await orRefusal(
    worker.stub().call('FetchOffsets', { group: worker.scoped(GROUP) }),
  );
  if (response instanceof KeelsonError) {
    for (const read of reads) history.fail(read, response);
    throw response;
  }
  return reads.map((read, partition) => {
    const offset = response.offsets.find((one) => one.partition === partition)?.offset ?? 0;
    history.succeed(read, { offset });
    return offset;
  });
}

export const offsetReader: Role = async (worker, targets, pace) => {
  while (await pace.next()) await orRefusal(readOffsets(worker, targets));
};

/** Adds a partition to the input every few seconds. */
const grower: Role = async (worker, targets, pace) => {
  while (await pace.next()) {
    const inputs = worker.partitionsOf(targets, INPUT);
    const partition = inputs.length;
    if (partition >= MAX_PARTITIONS || !worker.random.chance(0.03)) continue;
    const result = await orRefusal(
      worker.client.addPartitions(worker.scoped(INPUT), partition + 1),
    );
    // It is refused if an earlier attempt has taken effect.
    if (result instanceof KeelsonError && result.code !== 'INVALID_PARTITIONS') continue;
    targets.push({ ...inputs[0]!, partition });
  }
};

/** Demands that no record of the input is left beyond the group's offsets. */
export async function drainInput(auditor: Auditor, targets: readonly Target[]): Promise<void> {
  await auditor.demand('the group has consumed all of its input', async () => {
    for (const [partition, offset] of (await readOffsets(auditor, targets)).entries()) {
      const request = { topic: auditor.scoped(INPUT), partition, offset, stopAtEnd: true };
      const responses = await auditor.stub().collect('Read', request);
      const isBehind = responses.some(({ records }) => records.length > 0);
      if (isBehind) throw notYet(`It stands at offset ${offset} of partition ${partition}.`);
    }
  });
}

/** A few coordinators, whose logs are compacted while they run. */
export const coordinatorSettings = (random: SeededRandom): SettingTexts => ({
  ...eagerCleaning(random),
  // With less, the journal's checkpoints would take most of a run's time.
  'journal.file.bytes': oneOf(random, 65_536, 131_072, 131_072),
  'offsets.topic.num.partitions': oneOf(random, 1, 1, 2),
  'offsets.topic.segment.bytes': oneOf(random, 2048, 8192),
  'transaction.state.log.num.partitions': oneOf(random, 1, 2),
  'transaction.state.log.segment.bytes': oneOf(random, 2048, 8192),
});

/** Members of one group come and go while its input is written and grows. */
export const groupsWorkload: Workload = {
  name: 'groups',
  quota: { faults: 8, acknowledged: 250, byType: { consume: 40, commit: 12 } },
  rarePaths: [
    'group.member-lapsed',
    'group.commit-fenced',
    'group.instance-replaced',
    'group.topics-changed',
    'grpc.rejoined',
    'cleaner.compacted',
    'cleaner.purged',
  ],
  settings: coordinatorSettings,
  topics: (random, drawReplicaCount) => [
    { name: INPUT, partitions: random.integer(1, 4), replicas: drawReplicaCount() },
  ],
  cast({ random, hasGroupLink }) {
    // A classic member cannot share a group with the others.
    const mixed = [pollingMember, streamingMember, clientMember, clientMember];
    if (hasGroupLink) mixed.push(consumerProtocolMember);
    const member = lives(hasGroupLink && random.chance(0.15) ? [classicMember] : mixed);
    return {
      soloists: { grower },
      roles: { plain: plainWriter, batching: batchingWriter, offsets: offsetReader },
      consumers: { memberA: member, memberB: member, memberC: member },
      drain: drainInput,
    };
  },
};
