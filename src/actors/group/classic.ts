/** The guards and actions of the classic protocol. */
import * as rules from '../../groups/classic-rules.ts';
import type { Join } from '../../groups/commands.ts';
import { departure } from '../../groups/membership.ts';
import { failure, success } from '../../model/errors.ts';
import { newUuid } from '../../model/ids.ts';
import { anyEvent, on, type GroupContext } from './context.ts';
import type { Call } from './desk.ts';

const rebalancing = failure('REBALANCE_IN_PROGRESS', 'The group is rebalancing. Join it again.');

const joinRefusal = ({ group, promised, seat }: GroupContext, { request }: Call<'join'>) =>
  rules.checkJoin(group, request, promised, seat.settings);

/** As in Kafka, it begins with a name that people know. */
function newMemberId({ seat }: GroupContext, { instanceId, clientId }: Join): string {
  return `${/^.{0,100}/su.exec(instanceId || clientId)![0]}-${newUuid(seat.random)}`;
}

const isPhaseOverdue = ({ group, seat, timers }: GroupContext) =>
  seat.uptime.nowMs - timers.phaseBeganMs > rules.longestRebalanceMs(group);

export const classicGuards = {
  isUnfitJoin: on('join', (context, call) => joinRefusal(context, call) !== undefined),
  needsId: on(
    'join',
    (_, { request }) => request.takesIdFirst && !request.memberId && !request.instanceId,
  ),
  isRepeat: on('join', ({ group }, { request }) => rules.isRepeat(group, request)),
  /** A leader joins again when it wants to assign afresh. */
  isFollowerRepeat: on('join', ({ group }, { request }) => {
    return request.memberId !== group.terms.leaderId && rules.isRepeat(group, request);
  }),
  canSucceed: on('join', ({ group }, { request }) => rules.canSucceed(group, request)),
  isUnfitSync: on(
    'sync',
    ({ group }, { request }) => rules.checkSync(group, request) !== undefined,
  ),
  isFromLeader: on(
    'sync',
    ({ group }, { request }) => request.member.memberId === group.terms.leaderId,
  ),
  isOutOfGeneration: on('classicHeartbeat', ({ group }, { request }) => {
    return rules.checkGeneration(group, request) !== undefined;
  }),
  isGathered: anyEvent((context) => {
    const { group, joins, promised, seat, timers } = context;
    const hasAll = joins.memberCount === group.members.size && promised.size === 0;
    return (hasAll && seat.clock.monotonicMs() >= timers.gatherUntilMs) || isPhaseOverdue(context);
  }),
  isPhaseOverdue: anyEvent(isPhaseOverdue),
};

export const classicActions = {
  refuseJoin: on('join', (context, call) => context.desk.answer(call, joinRefusal(context, call)!)),
  promiseId: on('join', (context, { request, reply }) => {
    const memberId = newMemberId(context, request);
    context.promised.set(memberId, context.seat.uptime.nowMs + request.sessionTimeoutMs);
    reply(success(rules.idOnly(memberId)));
  }),
  allowTimeToGather: anyEvent(({ seat, timers }) => {
    timers.gatherUntilMs =
      seat.clock.monotonicMs() + seat.settings['group.initial.rebalance.delay.ms'];
  }),
  joinRebalance: on('join', (context, { request, deadlineMs, reply }) => {
    const { group, seat, desk, joins, promised, sessions } = context;
    if (group.members.has(request.memberId)) sessions.heard(request.memberId);
    const { refusal } = seat.log;
    if (refusal) return reply(refusal);
    const memberId = request.memberId || newMemberId(context, request);
    promised.delete(memberId);
    desk.write(rules.admit(group, memberId, request, 'rebalanceBegan', seat.clock.now()));
    joins.add({ memberId, instanceId: request.instanceId, deadlineMs, reply })?.reply(rebalancing);
  }),
  succeed: on('join', (context, call) => {
    const { group, seat, desk } = context;
    const { request } = call;
    const { refusal } = seat.log;
    if (refusal) return call.reply(refusal);
    const formerId = rules.formerIdOf(group, request);
    const memberId = newMemberId(context, request);
    seat.logger.debug('group.instance-replaced', { group: group.id, instance: request.instanceId });
    desk.write(rules.admit(group, memberId, request, 'generationAssigned', seat.clock.now()));
    desk.conclude(call, success(rules.succeededOf(group, memberId, formerId, request)));
  }),
  repeatJoinAnswer: on('join', ({ group, desk, sessions }, call) => {
    sessions.heard(call.request.memberId);
    desk.answer(call, success(rules.joinedOf(group, call.request.memberId)));
  }),
  formGeneration: anyEvent(({ group, seat, desk, joins }) => {
    desk.write(rules.formGeneration(group, (memberId) => joins.has(memberId), seat.clock.now()));
  }),
  answerJoins: anyEvent(({ group, desk, joins }) => {
    for (const held of joins.take())
      desk.conclude(held, success(rules.joinedOf(group, held.memberId)));
  }),
  beginPhase: anyEvent(({ seat, timers }) => {
    timers.phaseBeganMs = seat.uptime.nowMs;
  }),

  refuseSync: on('sync', ({ group, desk }, call) =>
    desk.answer(call, rules.checkSync(group, call.request)!),
  ),
  holdSync: on('sync', ({ syncs, sessions }, { request: { member }, deadlineMs, reply }) => {
    const { memberId, instanceId } = member;
    sessions.heard(memberId);
    syncs.add({ memberId, instanceId, deadlineMs, reply })?.reply(rebalancing);
  }),
  adoptAssignments: on('sync', ({ group, seat, desk }, { request }) => {
    seat.logger.debug('group.assigned', {
      group: group.id,
      epoch: group.terms.epoch,
      members: group.members.size,
    });
    desk.write(rules.adoptAssignments(group, request, seat.clock.now()));
  }),
  answerSyncs: anyEvent(({ group, desk, syncs }) => {
    for (const held of syncs.take())
      desk.conclude(held, success(rules.syncedOf(group, held.memberId)));
  }),
  refuseSyncs: anyEvent(({ desk, syncs }) => {
    for (const held of syncs.take()) desk.answer(held, rebalancing);
  }),
  dropThoseNotSynced: anyEvent(({ group, seat, desk, syncs }) => {
    const absent = [...group.members.keys()].filter((memberId) => !syncs.has(memberId));
    seat.logger.info('group.sync-timed-out', { group: group.id, members: absent.length });
    desk.write(departure(group, absent, seat.clock.now()));
  }),

  refuseClassicHeartbeat: on('classicHeartbeat', ({ group, desk }, call) => {
    desk.answer(call, rules.checkGeneration(group, call.request)!);
  }),
  noteClassicHeartbeat: on('classicHeartbeat', ({ sessions }, { request }) =>
    sessions.heard(request.memberId),
  ),
  /** As in Kafka. A client with no heartbeat thread may send only commits while it works. */
  noteClassicCommit: on('commit', ({ sessions }, { request: { member, transaction } }) => {
    if (member && !transaction) sessions.heard(member.memberId);
  }),
  acknowledge: on('classicHeartbeat', ({ desk }, call) => desk.answer(call, success(undefined))),
  callToRejoin: on(['classicHeartbeat', 'commit'], ({ desk }, call) =>
    desk.answer<never>(call, rebalancing),
  ),

  /** A member that waits for an answer sends no heartbeats, so its call stands for them. */
  reviewHeldCalls: anyEvent(({ joins, syncs, promised, sessions, seat }) => {
    const nowMs = seat.clock.monotonicMs();
    for (const calls of [joins, syncs]) {
      for (const memberId of calls.memberIds) sessions.heard(memberId);
      for (const { reply } of calls.take(({ deadlineMs }) => deadlineMs <= nowMs)) {
        reply(failure('TIMED_OUT', 'The rebalance outlasted the call.', 'unknown'));
      }
    }
    for (const [memberId, untilMs] of promised)
      if (untilMs < seat.uptime.nowMs) promised.delete(memberId);
  }),
};
