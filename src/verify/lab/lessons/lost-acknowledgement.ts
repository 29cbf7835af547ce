import { defineLesson } from '../lesson.ts';
import { takeRetryForNewBatch } from '../switches.ts';

export default defineLesson({
  name: 'lost-acknowledgement',
  title: 'A lost acknowledgement and a retry',
  summary: 'A producer that hears nothing must send again. Why is its record not written twice?',
  safeguard: {
    name: 'Sequence numbers',
    without: 'The leader ignores sequence numbers, and takes every batch for a new one.',
    off: takeRetryForNewBatch,
  },
  anomalies: ['duplicate'],

  async story(lab) {
    await lab.topic('orders');
    const shop = lab.client('shop');

    lab.say(`A shop writes its orders to a topic whose leader is node 1. Its producer first gets a
      PID, and then gives each batch the next sequence number.`);
    await shop.send('orders', 'order-1');

    lab.say('The second order is written too, but the network swallows the acknowledgement.');
    const reply = lab.hold({ to: shop, about: 'acknowledgement' });
    const sending = shop.send('orders', 'order-2');
    await reply.caught;

    lab.say(`The shop hears nothing. It cannot tell a lost request from a lost reply, and to give up
      might lose the order. So after a while it sends the same batch again, with the same sequence
      number.`);
    await sending;

    lab.say(
      lab.isSafe
        ? `The leader remembers each producer’s last sequence numbers. It knew the batch, wrote
          nothing, and answered with the offset of the first attempt. That is idempotence.`
        : `To a leader that ignores sequence numbers, a retry looks like a new order. The shop sent
          order-2 once and was told of one offset, but the log holds it twice.`,
    );
    await lab.client('warehouse').read('orders');
  },
});
