import { defineLesson } from '../lesson.ts';

export default defineLesson({
  name: 'acks',
  title: 'acks 0, 1 and all, when the leader dies',
  summary: 'What does “written” promise, if the node that said so dies a moment later?',
  safeguard: {
    name: 'acks=all',
    without: 'The applications choose acks=0 and acks=1, to hear back sooner.',
  },
  anomalies: ['lost-write'],
  show: ['replication'],

  async story(lab) {
    await lab.topic('orders');
    const [kiosk, shop] = [lab.client('kiosk'), lab.client('shop')];
    const [none, leader] = lab.isSafe ? (['all', 'all'] as const) : (['none', 'leader'] as const);
    await kiosk.prepare('orders', { acks: none });
    await shop.prepare('orders', { acks: leader });
    await shop.prepare('orders');

    lab.say(`Node 1 leads, and its followers copy each record. The high watermark passes a record
      once the whole ISR has it on disk. Only then is a write with acks=all acknowledged.`);
    await shop.send('orders', 'order-1');

    lab.say(`Now the leader is cut off from its followers, and does not know yet. Clients still
      reach it, and two more orders arrive.`);
    lab.split([1]);
    const arrivals = [kiosk, shop].map((from) => lab.arrival({ from, to: 1, about: 'write' }));
    const sending = Promise.all([
      kiosk.send('orders', 'order-2', { acks: none }),
      shop.send('orders', 'order-3', { acks: leader }),
    ]);
    await (lab.isSafe ? Promise.all(arrivals) : Promise.all([...arrivals, sending]));

    lab.say(
      lab.isSafe
        ? `Both are in the leader’s log, above the high watermark. No follower has them, so neither
          client has been told anything. Then the leader dies.`
        : `With acks=0 the kiosk waited for no disk at all, and with acks=1 the shop waited for the
          leader’s alone. Both are content, yet no follower has their orders. Then the leader dies.`,
    );
    lab.crash(1);
    await lab.until('there is a new leader', () => (lab.leaderOf('orders') ?? 1) !== 1);
    await sending;

    lab.say(
      lab.isSafe
        ? `The controller chose a new leader from the ISR. The clients were still waiting, so they
          sent their orders there. Nothing that was acknowledged is lost.`
        : `The controller chose a new leader from the ISR. It has all that was below the high
          watermark, and nothing more. The clients think that they are done, so nobody sends again.`,
    );
    await shop.read('orders');
  },
});
