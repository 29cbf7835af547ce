/** Members of the group that use nothing but the generated stubs. */
import type { Sent } from '../../api/grpc/contract.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Operation } from '../history.ts';
import { SESSION_MS, type Life, type Living } from './lives.ts';
import { joiningOptions, Membership } from './membership.ts';
import { orRefusal } from './recorder.ts';

type Subscription = NonNullable<Sent<'Poll', 'request'>['subscription']>;

export function subscriptionOf(life: Life): Subscription {
  const { assignor, ...options } = joiningOptions(life);
  // With no id of its own, a join whose reply is lost leaves a member behind.
  const memberId = life.random.pick([life.name, life.name, '']);
  return { ...options, memberId, assignor: assignor === 'sticky' ? 'uniform' : assignor };
}

export function poll(life: Life, given: Sent<'Poll', 'request'>) {
  const maxRecords = life.random.pick([6, 30, 100]);
  const request = { ...given, maxRecords, maxWaitMs: life.random.pick([0, 500, 500, 500]) };
  return life.call('Poll', life.stub().call('Poll', request));
}

export async function leave(life: Life, cursor: string): Promise<void> {
  if (cursor) await life.call('LeaveGroup', life.stub().call('LeaveGroup', { cursor }));
}

export const pollingMember: Living = async (life, targets) => {
  const subscription = subscriptionOf(life);
  const membership = new Membership(life, targets);
  let cursor = '';
  while (await life.next()) {
    membership.release();
    membership.ask();
    const response = await poll(life, { subscription, cursor });
    if (response instanceof KeelsonError) {
      if (response.retriable) continue;
      break;
    }
    // Each poll reads from the cursor, so a response may be dropped as if it had been lost.
    if (life.slips(0.05)) continue;
    membership.take(response);
    ({ cursor } = response);
    if (!life.slips(0.3)) await membership.commit(() => life.stub().call('Commit', { cursor }));
  }
  membership.disown();
  await leave(life, cursor);
};

export const streamingMember: Living = async (life, targets) => {
  const { history } = life;
  const subscription = subscriptionOf(life);
  const membership = new Membership(life, targets);
  let cursor = '';

  /** Until the life ends, or the stream breaks or falls silent. */
  const follow = async (stream: ReturnType<typeof open>) => {
    /** For each request that is not yet known to be handled, what it commits. */
    const unhandled: Operation[][] = [[]];
    let handledCount = 0;
    stream.send({ subscription, cursor });
    for (let silentMs = 0; silentMs < 2.5 * SESSION_MS && !life.signal.aborted;) {
      const response = await stream.next(SESSION_MS / 3);
      silentMs = response ? 0 : silentMs + SESSION_MS / 3;
      if (!response) continue;
      for (; handledCount < response.handledRequests; handledCount++) {
        for (const commit of unhandled.shift() ?? []) history.succeed(commit);
      }
      membership.take(response);
      ({ cursor } = response);
      if (response.partitions.length === 0 && !response.assignment) continue;
      await life.next();
      unhandled.push(membership.beginCommit());
      stream.send({ commit: cursor });
      membership.release();
    }
  };

  const open = () => life.stub().open('Consume');
  while (await life.next()) {
    membership.ask();
    const stream = open();
    const ending = await life.call('Consume', follow(stream));
    if (life.signal.aborted) {
      membership.disown();
      stream.end();
      await orRefusal(stream.next(SESSION_MS));
    }
    stream.cancel();
    if (ending instanceof KeelsonError && ending.code === 'FENCED_INSTANCE_ID') break;
  }
  membership.disown();
};
