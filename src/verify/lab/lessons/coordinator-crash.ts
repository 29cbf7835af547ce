import { defineLesson } from '../lesson.ts';
import { abortInheritedDecision } from '../switches.ts';

export default defineLesson({
  name: 'coordinator-crash',
  title: 'A coordinator dies between decision and markers',
  summary: 'One partition has heard “commit”, and the other has not. Who finishes the transaction?',
  safeguard: {
    name: 'The logged decision',
    without: 'A new coordinator aborts whatever it finds unfinished, even if it was decided.',
    off: abortInheritedDecision,
  },
  anomalies: ['torn-transaction'],

  async story(lab) {
    const { coordinator } = lab;
    const [first, second] = lab.others(coordinator);
    await lab.topic('debits', { leader: first });
    await lab.topic('credits', { leader: second });
    const teller = lab.client('teller', { near: coordinator });
    await teller.start('transfers');

    lab.say(`A teller moves money from Ann to Bob: a debit on node ${first} and a credit on node
      ${second}, in one transaction. Each leader first enrols its partition with the coordinator,
      node ${coordinator}, which keeps the list in __transaction_state.`);
    await teller.begin();
    await teller.send('debits', 'debit-ann');
    await teller.send('credits', 'credit-bob');

    lab.say(`The teller commits. The coordinator first writes its decision, PrepareCommit, to its
      log. Once that is replicated, it sends a marker to each partition. One of them gets stuck.`);
    const stuck = lab.hold({ to: second, about: 'marker' });
    const written = lab.arrival({ from: first, about: 'marker-written' });
    const committing = teller.commit();
    await Promise.all([stuck.caught, written]);

    lab.say(`The debit is now visible, and cannot be taken back. The credit is still open. At this
      worst of moments, the coordinator dies.`);
    lab.crash(coordinator);
    await committing;

    lab.say(
      lab.isSafe
        ? `Node ${lab.coordinator} took over __transaction_state, replayed it, and found PrepareCommit.
          So it sent the markers again. The transaction was committed when the decision was: the
          markers only spread the news.`
        : `Node ${lab.coordinator} took over, found a transaction unfinished, and aborted it to be on
          the safe side. But the debit had its marker already. Ann has paid, and Bob gets nothing.`,
    );
  },
});
