import { defineLesson } from '../lesson.ts';

export default defineLesson({
  name: 'offsets',
  title: 'Committing offsets before or after the work',
  summary:
    'A job must write its result and note its place. Which comes first, if it may crash between?',
  safeguard: {
    name: 'Offsets in the transaction',
    without: 'The job writes its result and commits its offset in two separate steps.',
  },
  anomalies: ['missing-output', 'repeated-output'],

  async story(lab) {
    await lab.topic('orders');
    await lab.topic('invoices');
    const shop = lab.client('shop');
    await shop.send('orders', 'order-1');
    await shop.send('orders', 'order-2');
    lab.job('orders', 'invoices');

    const startWorker = async (name: string) => {
      const worker = lab.client(name);
      if (lab.isSafe) await worker.start('billing');
      worker.join('billing', 'orders');
      const order = (await worker.take())!;
      if (lab.isSafe) await worker.begin();
      const bill = () => worker.send('invoices', `${order} by ${name}`, { from: order });
      return { worker, bill };
    };

    if (lab.isSafe) {
      lab.say(`A job writes one invoice for each order. Its group’s committed offset says where a
        successor goes on. Here the invoice and the offset go into one transaction. The first worker
        crashes after the work, and before the commit.`);
      const ann = await startWorker('ann');
      await ann.bill();
      ann.worker.crash();

      lab.say(`The successor starts with the same TID, which aborts what was left open. The offset
        has not moved, so it takes order-1 again. It commits, and crashes right after.`);
      const bob = await startWorker('bob');
      await bob.bill();
      await bob.worker.commit();
      bob.worker.crash();

      lab.say('The offset moved together with that invoice, so the third worker takes order-2.');
      const cat = await startWorker('cat');
      await cat.bill();
      await cat.worker.commit();
      return lab.say(`The work was done twice for order-1, but only one result counts. There is no
        moment between “invoice written” and “offset committed” in which to crash.`);
    }

    lab.say(`A job writes one invoice for each order. Its group’s committed offset says where a
      successor goes on. The first worker commits the offset before the work, and crashes between.`);
    const ann = await startWorker('ann');
    await ann.worker.commitOffsets();
    ann.worker.crash();

    lab.say(`The successor goes on with order-2, so order-1 is never billed. That is at-most-once.
      This worker tries the other order: first the work, then the offset. It too crashes between.`);
    const bob = await startWorker('bob');
    await bob.bill();
    bob.worker.crash();

    lab.say('The offset has not moved, so the third worker takes order-2 again.');
    const cat = await startWorker('cat');
    await cat.bill();
    await cat.worker.commitOffsets();
    lab.say(`Now order-2 has two invoices. That is at-least-once. Neither order of the two steps is
      right: they have to be one.`);
  },
});
