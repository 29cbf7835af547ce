/** Charts in which a named guard or action is swapped for a plausible mistake. */
import { enqueueActions } from 'xstate';
import { machines, type Machines } from '../../actors/machines.ts';
import type { AppendEvent } from '../../actors/replica/context.ts';
import { write } from '../../actors/replica/leading.ts';
import type { Partition } from '../../actors/replica/partition.ts';
import { fetchCommitted, findOffset } from '../../actors/replica/reads.ts';
import { decideCommit } from '../../groups/offset-rules.ts';
import { success } from '../../model/errors.ts';
import { partitionsOf } from '../../transactions/enrolment.ts';
import { decide } from '../../transactions/steps.ts';

type Changes<Name extends keyof Machines> = Parameters<Machines[Name]['provide']>[0];

const quorum = (changes: Changes<'quorum'>) => ({ quorum: machines.quorum.provide(changes) });
const replica = (changes: Changes<'replica'>) => ({ replica: machines.replica.provide(changes) });
const group = (changes: Changes<'group'>) => ({ group: machines.group.provide(changes) });
const transaction = (changes: Changes<'transaction'>) => ({
  transaction: machines.transaction.provide(changes),
});

export const voteTwice = quorum({
  guards: {
    hasNotVoted: ({ context, event }) =>
      event.type === 'voteRequest' && event.message.epoch === context.ballot.epoch,
  },
});

export const voteForAnyLog = quorum({
  guards: {
    wouldVote: ({ context, event }) =>
      event.type === 'preVoteRequest' && event.message.epoch > context.ballot.epoch,
    candidateIsUpToDate: () => true,
  },
});

const writing = (alter: (event: AppendEvent) => AppendEvent) =>
  replica({
    actions: {
      write({ context, event }) {
        if (event.type === 'append') write(context, alter(event));
      },
    },
  });

export const acknowledgeBeforeReplication = writing((event) => ({
  ...event,
  request: { ...event.request, acks: 'leader' },
}));

export const reportDoubtAsFailure = writing((event) => ({
  ...event,
  reply: (result) => event.reply(result.ok ? result : { ...result, outcome: 'failed' }),
}));

export const truncateToHighWatermark = replica({
  actions: {
    adopt: enqueueActions(({ context: { host, partition, assignment }, event, enqueue }) => {
      if (event.type !== 'assigned') return;
      const { leader, leaderEpoch } = event.assignment.state;
      const follows = leader !== host.nodeId && leaderEpoch !== assignment.state.leaderEpoch;
      enqueue(machines.replica.implementations.actions['adopt'] as never);
      enqueue(() => {
        const { highWatermark, log } = partition;
        if (follows && highWatermark < log.endOffset) partition.truncate(highWatermark);
      });
    }),
  },
});

export const readWithoutConfirming = replica({
  guards: { isCutOff: () => false },
  actions: {
    findOffsetOnceConfirmed({ context, event }) {
      if (event.type === 'findOffset') findOffset(context, event);
    },
  },
});

export const ignoreExpectedOffset = replica({ guards: { missesExpectedOffset: () => false } });

export const ignoreSequenceGaps = replica({ guards: { breaksSequence: () => false } });

export const takeLateWrite = replica({
  guards: { isOutsideTransaction: () => false, breaksSequence: () => false },
});

export const readPastStableOffset = replica({
  actions: {
    serveFetch({ context, event }) {
      const partition = new Proxy(context.partition, {
        get: (real, key: keyof Partition) =>
          real[key === 'lastStableOffset' ? 'highWatermark' : key],
      });
      if (event.type === 'fetch') fetchCommitted({ ...context, partition }, event);
    },
  },
});

export const takeLapsedCommit = group({ guards: { isFencedCommit: () => false } });

export const storeOffsetsOutsideTransaction = group({
  actions: {
    storeOffsets({ context: { group: state, seat, desk }, event }) {
      if (event.type !== 'commit' && event.type !== 'reset') return;
      desk.run(event, decideCommit(state, event.request, seat, seat.clock.now()));
    },
  },
});

export const acknowledgeOffsetsEarly = group({
  actions: {
    storeOffsets({ context: { group: state, seat, desk }, event }) {
      if (event.type !== 'commit' && event.type !== 'reset') return;
      const ruling = decideCommit(state, event.request, seat, seat.clock.now());
      const within = event.type === 'commit' ? event.request.transaction : undefined;
      desk.run({ ...event, reply() {} }, ruling, within);
      event.reply(success(ruling.answer));
    },
  },
});

export const markBeforeDeciding = transaction({
  actions: {
    decideWritten({ context: { desk }, event }) {
      if (event.type !== 'written') return;
      const { request, result } = event;
      const decided = result.ok
        ? decide(desk.record, { committed: true, baseOffsets: result.value })
        : decide(desk.record, { committed: false, cause: result });
      const { producer, turn, topics } = decided;
      const marker = { producer, turn, commit: result.ok, coordinatorEpoch: desk.seat.epoch };
      const isWanted = () => !desk.isClosed;
      desk.holdFirst(request);
      desk.host.writeMarkers(marker, partitionsOf(topics), isWanted, () => {
        if (isWanted()) desk.write(decided);
      });
    },
  },
});
