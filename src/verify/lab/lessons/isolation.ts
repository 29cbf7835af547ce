import { defineLesson } from '../lesson.ts';

export default defineLesson({
  name: 'isolation',
  title: 'Aborted and open transactions',
  summary: 'A transaction’s records are in the log before its outcome is. What does a reader see?',
  safeguard: {
    name: 'read_committed',
    without: 'The reader chooses read_uncommitted, to be held up by nobody.',
  },
  anomalies: ['uncommitted-read'],

  async story(lab) {
    const near = lab.coordinator;
    await lab.topic('orders', { leader: near });
    const [shop, kiosk] = [lab.client('shop', { near }), lab.client('kiosk', { near })];
    const warehouse = lab.client('warehouse', { near });
    const isolation = lab.isSafe ? 'read_committed' : 'read_uncommitted';
    await shop.start('shop');
    await kiosk.prepare('orders');

    lab.say(`The shop writes an order in a transaction, and leaves that open while it checks the
      payment. The kiosk writes one with no transaction, right behind it.`);
    await shop.begin();
    await shop.send('orders', 'order-1');
    await kiosk.send('orders', 'order-2');

    lab.say(`Both are replicated, so the high watermark is past both. But the last stable offset
      stays at the first record of the open transaction. The warehouse ships whatever it reads.`);
    await warehouse.read('orders', { isolation });

    lab.say(
      lab.isSafe
        ? `Under read_committed it got nothing: even order-2 has to wait its turn. Now the payment
          fails, and the shop aborts.`
        : `Under read_uncommitted it read up to the high watermark, and has shipped both orders. Now
          the payment fails, and the shop aborts.`,
    );
    await shop.abort();

    lab.say(`An abort erases nothing. It appends a marker, and the last stable offset moves on. The
      warehouse reads again.`);
    await warehouse.read('orders', { isolation });

    lab.say(
      lab.isSafe
        ? 'It skips the aborted record and the marker, and gets order-2 alone. Offsets may have gaps.'
        : `It still gets the aborted record, and nothing tells it so. A transaction protects only
          the readers that ask for it.`,
    );
  },
});
