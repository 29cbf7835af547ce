import type { Target } from './records.ts';
import type { Stub } from './stub.ts';
import type { Worker } from './worker.ts';
import type { Role } from './workload.ts';
import { appendOnce } from './writers.ts';

/** A harmless setting, whose value tells which request created a topic. */
const MARK_SETTING = 'segment.ms';
const FIRST_MARK = 1_000_000;

/** Workers move on to a new name this often, which keeps each search for an order small. */
const OPERATIONS_PER_NAME = 40;

/** Makes a role whose workers contend for one topic at a time. */
export function topicChanger(replicas: number): Role {
  let operations = 0;
  return async (worker, _lasting, pace) => {
    const { client, random } = worker;
    while (await pace.next()) {
      const topic = worker.scoped(`passing-${Math.floor(operations / OPERATIONS_PER_NAME)}`);
      const mark = FIRST_MARK + operations++;
      const partitionCount = random.integer(1, 3);
      const settings = { [MARK_SETTING]: String(mark) };
      const visit = async () => {
        const target = await describeTopic(worker, topic, worker.stub());
        if (target) await appendOnce(worker, target, { mayBeDeleted: true });
      };
      const create = () =>
        worker.attempt({ type: 'create-topic', topic, mark, partitionCount }, async () => {
          await client.createTopic(topic, { partitions: partitionCount, replicas, settings });
        });
      const grow = () =>
        worker.attempt({ type: 'add-partitions', topic, partitionCount }, () =>
          client.addPartitions(topic, partitionCount),
        );
      const remove = () =>
        worker.attempt({ type: 'delete-topic', topic }, () => client.deleteTopic(topic));
      await random.pick([visit, visit, visit, create, create, grow, remove])();
    }
  };
}

/** Returns one of its partitions, if it was found. */
export async function describeTopic(
  worker: Worker,
  topic: string,
  stub: Stub,
): Promise<Target | undefined> {
  let target: Target | undefined;
  await worker.attempt({ type: 'describe-topic', topic }, async () => {
    const description = await stub.call('DescribeTopic', { topic, placementOnly: true });
    const mark = Number(description.settings.find(({ name }) => name === MARK_SETTING)?.value);
    const partitionCount = description.partitions.length;
    const partition = worker.random.integer(0, partitionCount - 1);
    target = { topic, topicId: description.topic?.id ?? '', partition };
    return { found: { mark, partitionCount } };
  });
  return target;
}
