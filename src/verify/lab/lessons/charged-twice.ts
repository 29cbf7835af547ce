import { defineLesson } from '../lesson.ts';

export default defineLesson({
  name: 'charged-twice',
  title: 'Where exactly-once ends',
  summary: 'Every safeguard of the broker is on, and a card is charged twice. How?',
  safeguard: {
    name: 'An idempotency key',
    without: 'The job trusts its transaction, and sends the bank no idempotency key.',
  },
  anomalies: ['repeated-output'],

  async story(lab) {
    const near = lab.coordinator;
    await lab.topic('orders', { leader: near });
    await lab.topic('receipts', { leader: near });
    await lab.client('shop').send('orders', 'order-1');
    const bank = lab.outside('bank');
    lab.job('orders', 'receipts', 'bank');

    const handleAnOrder = async (name: string) => {
      const worker = lab.client(name, { near });
      await worker.start('payments');
      worker.join('payments', 'orders');
      const order = (await worker.take())!;
      await worker.begin();
      await bank.ask(worker, `charge ${order}`, {
        from: order,
        key: lab.isSafe ? order : undefined,
      });
      await worker.send('receipts', `${order} by ${name}`, { from: order });
      return worker;
    };

    lab.say(`A job takes an order, has the bank charge the card, and writes a receipt. It does all
      that the other lessons ask: a TID, read_committed, and its offsets in the transaction. Ann
      crashes just before her commit.`);
    (await handleAnOrder('ann')).crash();

    lab.say(`Bob takes over. Ann’s transaction is aborted, so her receipt does not count, and he takes
      the same order again. But no marker reaches the bank.`);
    await (await handleAnOrder('bob')).commit();

    lab.say(
      lab.isSafe
        ? `Both sent the order’s id as an idempotency key, so the bank knew the second request for a
          repeat. The key must come from the input: one made up by each worker would differ.`
        : `The log is perfect: one order, one receipt. And the card was charged twice. Exactly-once
          covers what is written to the log. The work itself runs at least once.`,
    );
  },
});
