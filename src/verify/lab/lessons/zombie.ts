import { defineLesson } from '../lesson.ts';
import type { Player } from '../player.ts';
import { takeZombieForSuccessor } from '../switches.ts';

export default defineLesson({
  name: 'zombie',
  title: 'A zombie with the same TID',
  summary: 'A worker is taken for dead and replaced. Then it wakes up. What stops it?',
  safeguard: {
    name: 'Fencing',
    without: 'The coordinator serves whoever calls with the TID, even if a successor has started.',
    off: takeZombieForSuccessor,
  },
  anomalies: ['zombie-committed', 'repeated-output'],

  async story(lab) {
    await lab.topic('orders');
    await lab.topic('invoices', { leader: lab.coordinator });
    const shop = lab.client('shop');
    await shop.send('orders', 'order-1');
    await shop.send('orders', 'order-2');
    lab.job('orders', 'invoices');
    const near = lab.coordinator;
    const [ann, bob] = [lab.client('ann', { near }), lab.client('bob', { near })];

    const bill = async (worker: Player, order: string) => {
      if ((await worker.begin()).outcome !== 'ok') return;
      await worker.send('invoices', `${order} by ${worker.name}`, { from: order });
      await worker.commit();
    };

    lab.say(`Ann’s job is to write one invoice for each order. She starts with the TID “billing”.
      The coordinator, node ${near}, binds that to a PID and an epoch in __transaction_state.`);
    await ann.start('billing');
    await ann.read('orders');
    await bill(ann, 'order-1');

    lab.say(`Before she gets to order-2, Ann freezes. From outside, that looks just like death, so
      Bob is started in her place, with the same TID. He gets the same PID, and a higher epoch.`);
    ann.freeze();
    await bob.start('billing');
    await bill(bob, 'order-2');

    lab.say('Ann wakes up. She is a zombie: she has noticed nothing, and goes on with order-2.');
    ann.wake();
    await bill(ann, 'order-2');

    lab.say(
      lab.isSafe
        ? `Ann is fenced. The coordinator knows that the TID has been started again since she got it,
          so nothing that she writes can be committed. Nobody had to be sure that she was dead.`
        : `The coordinator served Ann as if she were Bob. Each transaction was atomic, and still
          order-2 has two invoices: atomicity is not enough while two workers do the same job.`,
    );
  },
});
