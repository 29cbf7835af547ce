// keelson lab examples/lab/impatient-retry.js
export default {
  name: 'impatient-retry',
  title: 'An application that retries by itself',
  summary: 'The producer is idempotent. Why can a second call of send still write twice?',
  safeguard: {
    name: 'Leaving retries to the producer',
    without: 'The application loses patience, and calls send again.',
  },
  anomalies: ['repeated-output'],

  async story(lab) {
    await lab.topic('orders');
    await lab.topic('invoices');
    lab.job('orders', 'invoices');
    await lab.client('shop').send('orders', 'order-1');
    const ann = lab.client('ann');

    lab.say('Ann writes the invoice for an order, and the acknowledgement is lost.');
    const reply = lab.hold({ to: ann, about: 'acknowledgement' });
    const sending = ann.send('invoices', 'invoice-1', { from: 'order-1' });
    await reply.caught;

    if (!lab.isSafe) {
      lab.say('She sends it again herself. To her producer, that is a new record.');
      await ann.send('invoices', 'invoice-2', { from: 'order-1' });
    }
    await sending;
    lab.say('Only the producer’s own retry keeps its sequence number.');
  },
};
