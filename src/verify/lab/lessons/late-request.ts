import { defineLesson } from '../lesson.ts';
import { keepEpochBetweenTransactions } from '../switches.ts';

export default defineLesson({
  name: 'late-request',
  title: 'A late request lands in the next transaction',
  summary: 'A write is delayed until its transaction is over, and the next is open. Whose is it?',
  safeguard: {
    name: 'An epoch per transaction',
    without: 'A producer keeps its epoch from one transaction to the next.',
    off: keepEpochBetweenTransactions,
  },
  anomalies: ['uncommitted-read'],

  async story(lab) {
    const { coordinator } = lab;
    const [leader] = lab.others(coordinator);
    await lab.topic('refunds', { leader });
    await lab.topic('orders', { leader: coordinator });
    const shop = lab.client('shop', { near: coordinator });
    await shop.start('shop');

    lab.say(
      'The shop begins a transaction and writes a refund. The request gets stuck in the network.',
    );
    await shop.begin();
    const late = lab.hold({ from: shop, about: 'write' });
    void shop.send('refunds', 'refund-1');
    await late.caught;

    lab.say('The shop will not wait, and aborts. As far as it knows, there will be no refund.');
    const aborting = shop.abort();
    await lab.arrival({ to: shop, about: 'outcome' });

    lab.say(`Its client settles the write by sending it once more. No transaction is open, so that is
      refused. But the first copy is still out there.`);
    await aborting;

    lab.say(
      lab.isSafe
        ? 'The shop begins its next transaction. The abort has raised its epoch, as the end of every transaction does.'
        : 'The shop begins its next transaction, with the same PID and the same epoch as the last.',
    );
    await shop.begin();
    await shop.send('orders', 'order-1');

    lab.say('Now the old request arrives. Its leader asks the coordinator to enrol the partition.');
    const verdict = lab.arrival({ from: coordinator, to: leader, about: 'outcome' });
    late.release();
    await verdict;
    await shop.commit();

    lab.say(
      lab.isSafe
        ? `The request carried the epoch of a transaction that is over, so it was refused. The commit
          covers order-1 alone.`
        : `Nothing told the old request from a new one, so it joined the open transaction. The
          refund that the shop aborted has been committed along with order-1.`,
    );
  },
});
