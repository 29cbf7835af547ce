import { defineLesson } from '../lesson.ts';
import { ignoreLeaderEpochs } from '../switches.ts';

export default defineLesson({
  name: 'divergent-log',
  title: 'A returning leader with a divergent log',
  summary: 'Two logs are equally long, and differ. How does a replica find out?',
  safeguard: {
    name: 'Leader epochs',
    without: 'A leader compares a follower’s log with its own by length alone.',
    off: ignoreLeaderEpochs,
  },
  anomalies: ['replicas-differ'],
  show: ['replication'],

  async story(lab) {
    await lab.topic('orders');
    const [kiosk, shop] = [lab.client('kiosk'), lab.client('shop', { near: 2 })];
    await kiosk.prepare('orders');

    lab.say('Node 1 leads. It stamps each batch with its leader epoch, which is 0.');
    await kiosk.send('orders', 'order-1');

    lab.say(`Node 1 is cut off from its followers. It puts one more order at offset 1 of its own log,
      but cannot commit it. Then it crashes, and so does the kiosk, which was promised nothing.`);
    lab.split([1]);
    void kiosk.send('orders', 'order-2');
    await lab.until('node 1 has it on its disk', () => lab.syncedOffsetOf('orders', 1) === 2);
    lab.crash(1);
    kiosk.crash();
    await lab.until('there is a new leader', () => (lab.leaderOf('orders') ?? 1) !== 1);

    lab.say(
      'A new leader means a new leader epoch. It puts another order at offset 1, and commits it.',
    );
    await shop.send('orders', 'order-3');

    lab.say(`Node 1 comes back as a follower. Its log is exactly as long as the leader’s, so by
      offsets alone it seems to be up to date. It tells the leader where its log ends, and in which
      epoch.`);
    lab.heal();
    lab.restart(1);
    await lab.until('node 1 is in sync again', () => lab.inSyncOf('orders').includes(1));

    lab.say(
      lab.isSafe
        ? `In the leader’s log, epoch 0 ends before offset 1. So what node 1 held from there on was never
          committed. It truncated its log, and copied the leader’s record.`
        : `Node 1 is back in the ISR with another record at offset 1 than the others. What a reader
          gets now depends on whom it asks, and if node 1 ever leads again, order-3 is gone.`,
    );
  },
});
