/** The named guards and actions of a replica's chart. */
import { assign, enqueueActions, fromPromise, setup } from 'xstate';
import { isNewcomer, isTrusted } from '../../model/cluster.ts';
import { failure } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import { isMarker } from '../../model/markers.ts';
import { truncationOffset } from '../../replication/epochs.ts';
import { isDamage } from '../../replication/mending.ts';
import { narrowing } from '../narrowing.ts';
import type { ReplicaContext, ReplicaEvent, ReplicaInput, Request } from './context.ts';
import * as doubt from './doubt.ts';
import * as following from './following.ts';
import { Inquiry } from './inquiry.ts';
import * as leading from './leading.ts';
import { leadOf } from './leading.ts';
import type { Partition } from './partition.ts';
import { fetchCommitted, findOffset, mayServeAsFollower, outOfRange } from './reads.ts';
import { installSnapshot } from './snapshot.ts';
import { ledLog } from './tenant.ts';

const on = narrowing<ReplicaContext, ReplicaEvent>();

const requests: Request['type'][] = ['append', 'fetch', 'findOffset'];

export const replicaSetup = setup({
  types: {} as { context: ReplicaContext; events: ReplicaEvent; input: ReplicaInput },
  delays: { handOverTimeout: 1000, repairTimeout: 1000 },
  actors: {
    replayLog: fromPromise<void, Partition>(({ input, signal }) => input.replay(signal)),
    installSnapshot: fromPromise<void, { context: ReplicaContext; snapshot: Buffer }>(
      ({ input, signal }) => installSnapshot(input.context, input.snapshot, signal),
    ),
  },
  guards: {
    needsReplay: ({ context }) => context.partition.needsReplay,
    isLeader: ({ context }) => context.assignment.state.leader === context.host.nodeId,
    isLeaderInDoubt: ({ context: { assignment, host } }) =>
      assignment.state.leader === host.nodeId && assignment.state.doubted.includes(host.nodeId),
    hasSuccessor: ({ context }) => !!context.inquiry!.verdict(context).successor,
    damageRulesOutAll: ({ context }) => !!context.inquiry!.verdict(context).damage,
    isPatient: ({ context }) => context.inquiry!.isPatient(context.host),
    hasDamage: ({ context }) => context.partition.log.damage.length > 0,
    metDamage: ({ event }) => 'error' in event && isDamage(event.error),
    hasLeader: ({ context }) => context.assignment.state.leader !== NO_NODE,
    isNewEpoch: on('assigned', ({ assignment }, event) => {
      return event.assignment.state.leaderEpoch !== assignment.state.leaderEpoch;
    }),
    namesOtherEpoch: on(requests, ({ assignment }, { request: { leaderEpoch } }) => {
      return leaderEpoch !== undefined && leaderEpoch !== assignment.state.leaderEpoch;
    }),

    followsThisEpoch: on('follow', ({ assignment }, { feed }) => {
      return feed.leaderEpoch === assignment.state.leaderEpoch;
    }),
    // Until then its high watermark may be below one that the last leader reported.
    hasCommittedEpochStart: ({ context }) => {
      const { highWatermark, epochStartOffset } = leadOf(context).leadership;
      return highWatermark >= epochStartOffset;
    },
    hasCommittedAll: ({ context: { partition } }) =>
      partition.highWatermark === partition.log.endOffset,
    // The in-sync set can prove that no other leader exists, but not that the topic still does.
    isCutOff: ({ context }) => context.host.isCutOff,
    isBacklogged: ({ context }) => context.host.isBacklogged,
    isRetry: on('append', ({ partition }, { request }) => {
      return partition.producers.findDuplicate(request.batch) !== undefined;
    }),
    lacksReplicas: ({ context }) => !leadOf(context).inSync.hasEnoughLiveMembers,
    // A marker is small, and until it is written no reader or cleaner gets past its transaction.
    lacksRoom: on('append', (context, { request: { batch } }) => {
      return leadOf(context).inSync.fullMember !== undefined && !isMarker(batch);
    }),
    hasRoomierSuccessor: ({ context }) => leadOf(context).inSync.hasRoomierSuccessor,
    isLastToLeave: ({ context }) =>
      leading.isLastToLeave(context, (id) => context.host.liveBrokerEpoch(id) !== undefined),
    breaksSequence: on('append', (context, event) => !!leading.sequenceFlaw(context, event)),
    isOutsideTransaction: on('append', (context, event) => {
      return !!leading.transactionFlaw(context, event);
    }),
    missesExpectedOffset: on('append', ({ partition }, { request: { expectedOffset } }) => {
      return expectedOffset !== undefined && expectedOffset !== partition.log.endOffset;
    }),
    isPastEnd: on(
      'fetch',
      ({ partition }, { request }) => request.offset > partition.log.endOffset,
    ),

    canReachLeader: ({ context: { host, assignment } }) =>
      host.subscriptionsTo(assignment.state.leader) !== undefined,
    // While it is in sync, commits wait for it. A leader that knows drops it, or else stops the writes.
    mustStopCopying: ({ context: { host, assignment } }) =>
      host.isFull(host.nodeId) &&
      !(host.isKnownToBeFull && assignment.state.isr.includes(host.nodeId)),
    wouldLoseCommitted: on('diverged', ({ partition }, { divergence }) => {
      return truncationOffset(partition.log, divergence) < partition.highWatermark;
    }),
    isOverruled: ({ context }) => doubt.isOverruled(context),
    acceptsFollower: on('fetch', mayServeAsFollower),
    // Outside the in-sync set, its high watermark may stay where it is for good.
    mayBeLeftBehind: on('fetch', ({ host, partition, assignment }, { request }) => {
      return (
        request.offset >= partition.highWatermark && !assignment.state.isr.includes(host.nodeId)
      );
    }),
    wantsWhatIsHere: on('fetch', (context, event) => {
      const isHere = event.request.offset < context.partition.highWatermark;
      return isHere && mayServeAsFollower(context, event);
    }),
  },
  actions: {
    adopt: assign(
      on('assigned', ({ host, partition }, { assignment }) => {
        const { log } = partition;
        if (!isNewcomer(assignment.state, host.nodeId))
          partition.joinedEpoch = assignment.state.move?.joined[host.nodeId] ?? 0;
        partition.raiseStart(assignment.state.startOffset);
        if (log.isTailSuspect && isTrusted(assignment.state, host.nodeId))
          log.setTailSuspect(false);
        return { assignment };
      }),
    ),
    wantTick: ({ context }) => context.wantTick(),
    log: ({ context: { host, partition } }, event: string) =>
      host.logger.info(event, { partition: partition.label }),
    notifyWatchers: ({ context }) => context.partition.notify(),
    hold: on([...requests, 'follow'], ({ held, wantTick }, event) => {
      held.push(event);
      wantTick();
    }),
    release: enqueueActions(({ context, enqueue }) => {
      for (const event of context.held.splice(0)) enqueue.raise(event);
    }),
    expireHeld: ({ context: { held, host, partition, wantTick } }) => {
      for (const event of held.splice(0)) {
        if (event.type === 'follow') {
          if (event.feed.isOpen) held.push(event);
        } else if (event.deadlineMs > host.clock.monotonicMs()) held.push(event);
        else doubt.refuse(event, 'TIMED_OUT', `${partition.label} is not ready to serve.`);
      }
      if (held.length > 0) wantTick();
    },
    refuseAsNotLeader: on(requests, ({ host, partition }, { reply }) => {
      reply(failure('NOT_LEADER', `Node ${host.nodeId} does not lead ${partition.label} now.`));
    }),
    refuseAsCutOff: on(requests, ({ host, partition }, { reply }) => {
      const message = `Node ${host.nodeId} has lost the controller, and so does not serve ${partition.label}.`;
      reply(failure('NOT_LEADER', message));
    }),
    refuseEpoch: on(requests, ({ assignment, partition }, { request, reply }) => {
      const { leaderEpoch } = assignment.state;
      const code =
        request.leaderEpoch! < leaderEpoch ? 'FENCED_LEADER_EPOCH' : 'UNKNOWN_LEADER_EPOCH';
      reply(
        failure(code, `${partition.label} is in epoch ${leaderEpoch}, not ${request.leaderEpoch}.`),
      );
    }),
    serveFetch: on('fetch', fetchCommitted),

    beginInquiry: assign({ inquiry: () => new Inquiry() }),
    endInquiry: assign({ inquiry: undefined }),
    inquire: ({ context, self }) => {
      context.inquiry!.ask(context, () => self.send({ type: 'heard' }));
      context.inquiry!.conclude(context);
      context.wantTick();
    },
    offerToResign: ({ context }) => context.inquiry!.offerToResign(context),
    reportHalt: ({ context }) => doubt.reportHalt(context),
    refuseAsHalted: on(requests, (context, event) => {
      doubt.refuse(event, 'DATA_DAMAGED', doubt.whyHalted(context));
    }),
    refuseAsAlone: on('append', (context, event) => {
      doubt.refuse(event, 'NOT_ENOUGH_REPLICAS', leading.notEnoughReplicas(context).message);
    }),
    seekRelief: on('repairTried', doubt.seekRelief),
    reportFork: ({ context: { host, partition } }) => {
      const { label, highWatermark } = partition;
      host.logger.error('replica.forked', { partition: label, highWatermark });
    },
    startOver: ({ context }) => context.startOver(),
    failNode: ({ context, event }) => context.host.fail('error' in event && event.error),

    beginLeadership: assign(({ context, self }) => ({
      lead: leading.beginLead(context, () => self.send({ type: 'caughtUp' })),
    })),
    skipLostOffsets: ({ context }) => leading.skipLostOffsets(context),
    endLeadership: assign(({ context }) => {
      const message = `Node ${context.host.nodeId} stopped leading ${context.partition.label}.`;
      const { leadership, tenant } = leadOf(context);
      tenant?.evict();
      leadership.end(failure('NOT_LEADER', message));
      return { lead: undefined };
    }),
    seatCoordinator: ({ context, self }) => {
      const lead = leadOf(context);
      const log = ledLog(context, () => {
        const now = self.getSnapshot();
        return { context: now.context, takesWrites: now.hasTag('takesWrites') };
      });
      lead.tenant = context.host.seat(context.partition.log, lead.leadership.epoch, log);
    },
    applyAssignment: ({ context }) => {
      const { inSync, leadership } = leadOf(context);
      inSync.update(context.assignment.state, context.assignment.minInSyncReplicas);
      leadership.advance();
      context.wantTick();
    },
    admitFollower: on('follow', (context, { feed }) => {
      leadOf(context).leadership.admit(feed);
      context.wantTick();
    }),
    wakeFollowers: ({ context }) => leading.wakeFollowers(context),
    awaitCommit: ({ context, self }) => {
      const { leadership } = leadOf(context);
      leadership.whenCommitted(leadership.log.endOffset, Infinity, (why) => {
        if (!why) self.send({ type: 'committed' });
      });
    },
    expireWaits: ({ context }) =>
      leadOf(context).leadership.expire(context.host.clock.monotonicMs()),
    reviewInSyncSet: ({ context }) => leading.review(context, false),
    proposeSuccessor: ({ context }) => leading.review(context, true),
    write: on('append', leading.write),
    acknowledgeFirstAttempt: on('append', (context, event) => {
      const { baseOffset } = context.partition.producers.findDuplicate(event.request.batch)!;
      context.host.logger.debug('producer.duplicate', { partition: context.partition.label });
      leading.acknowledge(context, event, baseOffset);
    }),
    refuseForLackOfReplicas: on('append', (context, { reply }) => {
      reply(leading.notEnoughReplicas(context));
      context.wantTick();
    }),
    refuseAsFull: on('append', (context, { reply }) => {
      reply(leading.diskFull(context, leadOf(context).inSync.fullMember!));
      context.wantTick();
    }),
    refuseAsOverloaded: on('append', ({ host }, { reply }) => {
      reply(failure('OVERLOADED', `The disk of node ${host.nodeId} is too far behind.`));
    }),
    refuseSequence: on('append', (context, event) => {
      leading.refuseWhenCertain(context, event, leading.sequenceFlaw(context, event)!);
    }),
    refuseOutsideTransaction: on('append', (context, event) => {
      leading.refuseWhenCertain(context, event, leading.transactionFlaw(context, event)!);
    }),
    refuseExpectedOffset: on('append', (context, event) => {
      const { label, log } = context.partition;
      const message = `${label} ends at offset ${log.endOffset}, not ${event.request.expectedOffset}.`;
      leading.refuseWhenCertain(context, event, failure('UNEXPECTED_OFFSET', message));
    }),
    refuseOffset: on('fetch', (context, event) => {
      leading.refuseWhenCertain(
        context,
        event,
        outOfRange(context.partition, event.request.offset),
      );
    }),
    findOffsetOnceConfirmed: on('findOffset', (context, event) => {
      leading.whenConfirmed(context, event, () => findOffset(context, event));
    }),

    statePosition: assign({
      subscription: ({ context, self }) => following.subscribe(context, self.send),
    }),
    unsubscribe: assign(({ context }) => {
      context.subscription?.close();
      return { subscription: undefined };
    }),
    copy: on('batches', following.copy),
    copyAsTheyCome: ({ context }) => following.copyAsTheyCome(context),
    // Only what is committed can be deleted or compacted, which is how a full disk gets room.
    learnCommit: on('batches', following.learnCommit),
    truncateToDivergence: on('diverged', (context, { divergence }) => {
      following.truncate(context, divergence);
    }),
    refuseAsBehind: on('fetch', ({ host, partition }, { request, reply }) => {
      const message = `The copy of ${partition.label} on node ${host.nodeId} has not reached offset ${request.offset}.`;
      reply(failure('OFFSET_NOT_AVAILABLE', message));
    }),
  },
});
