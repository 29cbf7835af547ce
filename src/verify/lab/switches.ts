/** The broker's safeguards, each switched off by swapping a named guard or action of its chart. */
import { assign } from 'xstate';
import { machines, type Machines } from '../../actors/machines.ts';
import { beginLeadership } from '../../actors/quorum/leading.ts';
import { leadOf } from '../../actors/replica/leading.ts';
import { epochBefore } from '../../replication/epochs.ts';
import { findEnding } from '../../transactions/outcomes.ts';
import { decide } from '../../transactions/steps.ts';

export interface Switch {
  readonly machines: Partial<Machines>;
}

/** A leader does not look at sequence numbers. */
export const takeRetryForNewBatch: Switch = {
  machines: {
    replica: machines.replica.provide({
      guards: { isRetry: () => false, breaksSequence: () => false },
    }),
  },
};

/** A leader takes a follower's log for a prefix of its own if it is no longer. */
export const ignoreLeaderEpochs: Switch = {
  machines: {
    replica: machines.replica.provide({
      actions: {
        admitFollower({ context, event }) {
          if (event.type !== 'follow') return;
          const { position } = event.feed;
          Object.assign(position, {
            epoch: epochBefore(context.partition.log, position.endOffset),
          });
          leadOf(context).leadership.admit(event.feed);
          context.wantTick();
        },
      },
    }),
  },
};

/** A coordinator takes whoever calls with a transactional id for the one that started last. */
export const takeZombieForSuccessor: Switch = {
  machines: {
    transaction: machines.transaction.provide({
      guards: {
        isDecided({ context: { desk }, event }) {
          if (event.type !== 'begin' && event.type !== 'finish' && event.type !== 'transact')
            return false;
          Object.assign(event.command, { instance: desk.record.instances[0]!.instance });
          return findEnding(desk.record, event.command) !== undefined;
        },
      },
    }),
  },
};

/** A new coordinator aborts whatever it finds unfinished, even what was decided. */
export const abortInheritedDecision: Switch = {
  machines: {
    transaction: machines.transaction.provide({
      actions: {
        noteInheritedDecision({ context: { desk } }) {
          desk.last = { ...desk.record, state: 'PrepareAbort' };
        },
      },
    }),
  },
};

/** A producer's epoch stays as it is from one transaction to the next. */
export const keepEpochBetweenTransactions: Switch = {
  machines: {
    transaction: machines.transaction.provide({
      actions: {
        decide({ context: { desk }, event }) {
          if (event.type !== 'end' && event.type !== 'finish') return;
          desk.write(decide(desk.record, { committed: event.command.commit, keepsEpoch: true }));
        },
      },
    }),
  },
};

/** The quorum's leader commits on its own word. */
export const commitWithoutMajority: Switch = {
  machines: {
    quorum: machines.quorum.provide({
      actions: {
        beginLeadership: assign(({ context, self }) => {
          const { member, metadata, logger, ballot } = context;
          const soleVoter = new Proxy(metadata, {
            get(_, key: keyof typeof metadata) {
              if (key === 'voters') return [member];
              const value = metadata[key];
              return typeof value === 'function' ? value.bind(metadata) : value;
            },
          });
          logger.info('quorum.elected', { epoch: ballot.epoch });
          const onProgress = () => self.send({ type: 'progressed' });
          const leadership = beginLeadership({ ...context, metadata: soleVoter }, onProgress);
          return { leadership, leaderId: member.id };
        }),
      },
    }),
  },
};
