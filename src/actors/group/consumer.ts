/** The guards and actions of the consumer protocol. */
import * as rules from '../../groups/consumer-rules.ts';
import { unknownGroup } from '../../groups/group.ts';
import { reconcile } from '../../groups/reconciliation.ts';
import { areTargetsStale, assignTargets } from '../../groups/targets.ts';
import { success } from '../../model/errors.ts';
import { JOIN_EPOCH } from '../../model/group-operations.ts';
import { TICK_MS } from '../../model/uptime.ts';
import { anyEvent, on, type GroupContext, type HeldHeartbeat } from './context.ts';
import type { Call } from './desk.ts';

/** Assigning rests for a millisecond per this much work, so that a wave of joins shares a few runs. */
const WORK_PER_REST_MS = 200;
const MAX_REST_MS = 1000;

function admissionRefusal({ group, seat }: GroupContext, { request }: Call<'heartbeat'>) {
  if (request.member.epoch === JOIN_EPOCH) return rules.checkJoin(group, request, seat.settings);
  if (request.origin === 'kafka' && !group.exists) return unknownGroup(group.id);
  return rules.checkMember(group, request.member);
}

export function isDue({ group, seat }: GroupContext, held: HeldHeartbeat): boolean {
  const nowMs = seat.clock.monotonicMs();
  if (group.terms.assignmentEpoch < held.awaitedEpoch) return nowMs >= held.latestMs;
  const member = group.members.get(held.memberId);
  return nowMs >= held.untilMs || member?.epoch !== held.request.member.epoch;
}

function answer({ group, seat, desk }: GroupContext, held: HeldHeartbeat): void {
  const gone = group.checkIdentity(held);
  desk.conclude(
    held,
    gone ?? success(rules.membershipOf(group, held.request, held.before, seat.settings)),
  );
}

function takeHeartbeat(context: GroupContext, call: Call<'heartbeat'>): void {
  const { group, seat, desk, sessions, subscriptions, heartbeats } = context;
  const { request, deadlineMs, reply } = call;
  const { memberId, instanceId, epoch } = request.member;
  const before = group.members.get(memberId);
  if (before) sessions.heard(memberId, request.processingTimeoutMs);
  const badPattern = subscriptions.checkPattern(request.pattern ?? '');
  if (badPattern) return reply(badPattern);

  const enrolment = rules.enrol(
    group,
    request,
    seat.settings,
    seat.clock.now(),
    seat.log.endOffset,
  );
  const step = () => reconcile(group, memberId, request.owned && { epoch, owned: request.owned });
  // A member that changes nothing goes on reading, however short the log is of replicas or room.
  const { refusal } = seat.log;
  if (refusal && (enrolment.length > 0 || step().length > 0)) return reply(refusal);

  const epochBefore = group.terms.epoch;
  if (!before && group.instances.has(instanceId ?? '')) {
    seat.logger.debug('group.instance-replaced', { group: group.id, instance: instanceId });
  }
  desk.write(enrolment);
  desk.write(step());
  if (!before) sessions.heard(memberId, request.processingTimeoutMs);

  const nowMs = seat.clock.monotonicMs();
  const { sessionTimeoutMs } = group.members.get(memberId)!;
  const latestMs = nowMs + Math.min(sessionTimeoutMs / 3, 0.8 * (deadlineMs - nowMs) - TICK_MS);
  const untilMs = Math.min(latestMs, nowMs + (request.waitMs ?? 0));
  const awaitedEpoch =
    group.terms.epoch > epochBefore || epoch === JOIN_EPOCH ? group.terms.epoch : 0;
  const held = {
    memberId,
    instanceId,
    request,
    before,
    awaitedEpoch,
    untilMs,
    latestMs,
    deadlineMs,
    reply,
  };
  const due = isDue(context, held) ? held : heartbeats.add(held);
  if (due) answer(context, due);
}

export const consumerGuards = {
  isLeaving: on('heartbeat', (_, { request }) => request.member.epoch < JOIN_EPOCH),
  isNotAdmitted: on('heartbeat', (context, call) => admissionRefusal(context, call) !== undefined),
  isSettled: anyEvent(({ group }) => group.unsettled.size === 0),
};

export const consumerActions = {
  refuseAdmission: on('heartbeat', (context, call) =>
    context.desk.answer(call, admissionRefusal(context, call)!),
  ),
  takeHeartbeat: on('heartbeat', takeHeartbeat),
  letGo: on('heartbeat', ({ group, seat, desk }, call) => {
    const { member, origin } = call.request;
    const stranger = group.checkIdentity(member);
    if (stranger && origin === 'kafka') return desk.answer(call, stranger);
    const records = stranger ? [] : rules.leave(group, member, seat.clock.now());
    desk.run(call, { records, answer: rules.farewell(member) });
  }),
  assignTargets: anyEvent(
    ({ group, seat: { clock, logger }, desk, subscriptions, timers, soon }) => {
      // The group may have emptied in this same step, with the event that says so still to come.
      if (group.members.size === 0 || clock.monotonicMs() < timers.nextAssignmentMs) return;
      if (!subscriptions.prepare(group.members.values())) return soon('advance');
      const { records, work } = assignTargets(group, subscriptions, clock.now());
      logger.debug('group.assigned', {
        group: group.id,
        epoch: group.terms.epoch,
        members: group.members.size,
      });
      desk.write(records);
      const restMs = Math.min(MAX_REST_MS, Math.floor(work / WORK_PER_REST_MS));
      timers.nextAssignmentMs = clock.monotonicMs() + restMs;
    },
  ),
  /** Takes each waiting member a step further, and answers those that have news or have waited enough. */
  serveHeartbeats: anyEvent((context) => {
    const { group, desk, heartbeats } = context;
    for (const memberId of heartbeats.memberIds) {
      if (group.members.get(memberId)?.isAway === false) desk.write(reconcile(group, memberId));
    }
    for (const held of heartbeats.take((each) => isDue(context, each))) answer(context, held);
  }),
  followTopics: anyEvent(({ group, seat, desk, subscriptions, soon }) => {
    if (!subscriptions.prepare(group.members.values())) return soon('topicsChanged');
    if (!areTargetsStale(group, subscriptions)) return;
    seat.logger.debug('group.topics-changed', { group: group.id });
    desk.write([group.milestone('epochRaised', seat.clock.now(), { epoch: group.nextEpoch })]);
  }),
};
