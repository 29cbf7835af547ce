import test from 'ava';
import { GroupOffsets } from '../../src/mirror/group-offsets.ts';
import { scenario } from '../support/scenario.ts';

const never = new AbortController().signal;
const locate = () => ({ name: 'events', copiedOffset: 10 });

/** One cluster plays both: the source's group is `from`, and the target's `to`. */
const withGroup = (t, script) =>
  scenario(t, { seed: 1, voters: 1 }, async (cluster) => {
    const client = cluster.client();
    await client.createTopic('events');
    await client.append(
      'events',
      0,
      Array.from({ length: 10 }, () => ({ value: 'v' })),
    );
    const source = { committedOffsets: () => client.committedOffsets('from') };
    await script({
      client,
      newMirror: () => new GroupOffsets(source, client, 'to'),
      commit: (offset) => client.commitOffsets('from', [{ topic: 'events', partition: 0, offset }]),
      held: async () => (await client.committedOffsets('to'))[0]?.offset,
    });
  });

test('a group that was rewound while no mirror ran does not skip on the target', (t) =>
  withGroup(t, async ({ newMirror, commit, held }) => {
    for (const offset of [8, 2]) {
      await commit(offset);
      await newMirror().sync(locate, never);
      t.is(await held(), offset);
    }
  }));

test('a group that has moved to the target is not taken back by a new mirror', (t) =>
  withGroup(t, async ({ client, newMirror, commit, held }) => {
    await commit(2);
    await newMirror().sync(locate, never);
    const consumer = client.consumer({ group: 'to', topics: ['events'] });
    await consumer.poll();
    await consumer.commit();
    await consumer.close();
    await newMirror().sync(locate, never);
    t.is(await held(), 10);
  }));

test('offsets that the target has dropped are given again', (t) =>
  withGroup(t, async ({ client, newMirror, commit, held }) => {
    const mirror = newMirror();
    await commit(5);
    await mirror.sync(locate, never);
    await client.deleteGroup('to');
    await mirror.sync(locate, never);
    t.is(await held(), 5);
  }));
