import { defineLesson } from '../lesson.ts';
import { commitWithoutMajority } from '../switches.ts';

export default defineLesson({
  name: 'split-quorum',
  title: 'A split metadata quorum',
  summary: 'The network splits the cluster in two. Why can only one side decide anything?',
  safeguard: {
    name: 'Raft majorities',
    without: 'The controller commits on its own word, without waiting for a majority.',
    off: commitWithoutMajority,
  },
  anomalies: ['metadata-not-linearizable'],
  show: ['quorum'],

  async story(lab) {
    const old = lab.controller;
    const majority = lab.others(old);
    const ann = lab.client('ann', { near: old });
    const bob = lab.client('bob', { near: majority[0] });
    await ann.prepare();

    lab.say(`Three voters keep the metadata log, and node ${old} leads them as the controller. The
      network leaves it alone with Ann. She asks it for a topic “orders” with one partition.`);
    lab.split([old, ann], [...majority, bob]);
    await ann.createTopic('orders', 1);
    await lab.until('the other side has a controller', () =>
      majority.some((id) => lab.isController(id)),
    );

    lab.say(
      lab.isSafe
        ? `Node ${old} wrote the record, but one voter of three is no majority. So it never committed,
          and stepped down. Ann was promised nothing. Meanwhile the other two elected a controller,
          and Bob asks it for a topic of the same name, with two partitions.`
        : `Node ${old} committed by itself, and told Ann that the topic is hers. Meanwhile the other two
          elected a controller, as they must if node ${old} is dead. Bob asks it for a topic of the
          same name, with two partitions.`,
    );
    await bob.createTopic('orders', 2);

    if (!lab.isSafe) {
      return lab.say(`Both were told that they created “orders”. This is split brain: two
        controllers, and two committed logs that no healing can merge.`);
    }
    lab.say('Two voters are a majority, so that commits. Then the network heals.');
    lab.heal();
    await lab.arrival({ to: old, about: 'copy' });
    await ann.createTopic('orders', 1);
    lab.say(`Node ${old} dropped its uncommitted record and copied the winner’s, and Ann learnt that
      the name is taken. Any two majorities share a voter, so there is only ever one story.`);
  },
});
