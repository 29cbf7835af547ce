/** How soon a new group gets to work, and how fast it commits. Each system keeps its own heartbeat interval. */
import assert from 'node:assert/strict';
import { drive } from '../clients/drivers.ts';
import type { Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { eventually } from '../waiting.ts';
import { expectCoordinator } from '../wire/kafka-consumers.ts';
import { commitFigures, rehearsed, sameClient, type Round, type Row } from './row.ts';

const MEMBERS = 50;
const PARTITIONS = 100;

const COMMITTERS = 16;

const systems = ['keelson-grpc', 'keelson-kafka', 'kafka-tuned'] as const;

/** A cluster's first group also creates the offsets topic, which is not what is measured. */
export async function topicWithCoordinator(
  cluster: Cluster,
  partitionCount: number,
): Promise<Topic> {
  const topic = await new Topic(cluster, partitionCount).create();
  await eventually('a coordinator', () => expectCoordinator(topic));
  return topic;
}

/** From the start of the members, whose closers `start` gives, until one of them calls `done`. */
async function timeMembers(
  round: Round,
  start: (done: () => void, failed: (error: Error) => void) => (() => void)[],
) {
  let closers: (() => void)[] = [];
  try {
    const { seconds } = await round.measure(
      () => new Promise<void>((done, failed) => (closers = start(done, failed))),
    );
    return { ms: seconds * 1000 };
  } finally {
    for (const close of closers) close();
  }
}

const firstMemberRow: Row = {
  name: 'group-first',
  description: 'from the connect of the first member of a group to its first records',
  systems,
  async run(round) {
    const topic = await topicWithCoordinator(round.cluster, 3);
    for (const partition of topic.partitions)
      await topic.write([partition], () => Buffer.alloc(200));
    const figures = await timeMembers(round, (done, failed) => [
      round.cluster.consumers.join(topic, {
        wantsRecords: true,
        assigned() {},
        batch: done,
        failed,
      }),
    ]);
    await topic.delete();
    return figures;
  },
};

const settlingRow: Row = {
  name: 'group-settle',
  description: `from the connect of ${MEMBERS} members at once until each holds its share of ${PARTITIONS} partitions`,
  systems,
  async run(round) {
    const topic = await topicWithCoordinator(round.cluster, PARTITIONS);
    const held = Array.from({ length: MEMBERS }, (): readonly number[] => []);
    let settled: number[] = [];
    const figures = await timeMembers(round, (done, failed) =>
      held.map((_, member) =>
        round.cluster.consumers.join(topic, {
          wantsRecords: false,
          assigned(partitions) {
            held[member] = partitions;
            if (!held.every(({ length }) => length === PARTITIONS / MEMBERS)) return;
            settled = held.flat();
            done();
          },
          batch() {},
          failed,
        }),
      ),
    );
    assert.equal(new Set(settled).size, PARTITIONS);
    await topic.delete();
    return figures;
  },
};

const commitRow: Row = {
  name: 'group-commits',
  description: `the Java client: ${COMMITTERS} groups each commit the offsets of 3 partitions, back to back`,
  systems: sameClient,
  needsJava: true,
  async run(round) {
    const topic = await topicWithCoordinator(round.cluster, 3);
    const job = { task: 'commit', clients: COMMITTERS } as const;
    const figures = commitFigures(await drive('java', round, topic, job));
    await topic.delete();
    return figures;
  },
};

export const groupRows: readonly Row[] = [
  rehearsed(firstMemberRow, 'ms'),
  settlingRow,
  rehearsed(commitRow, 'commits/s'),
];
