/** The actions that treat the members of both protocols alike. */
import { decideRemoval, departure } from '../../groups/membership.ts';
import { failure } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { isDue } from './consumer.ts';
import { anyEvent, on, type GroupContext } from './context.ts';

export const deposed = failure('NOT_COORDINATOR', 'The coordinator has moved, or is cut off.');

export function hasDeadlineDue(context: GroupContext): boolean {
  const { group, sessions, heartbeats, promised } = context;
  for (const [memberId, member] of group.members) {
    if (sessions.lapseOf(memberId, member)) return true;
  }
  return promised.size > 0 || heartbeats.some((held) => isDue(context, held));
}

export const memberActions = {
  removeMembers: on('remove', ({ group, seat, desk, promised }, call) => {
    const ruling = decideRemoval(group, call.request.members, seat.clock.now());
    call.request.members.forEach(({ memberId }, index) => {
      if (promised.delete(memberId)) ruling.answer.delete(index);
    });
    desk.run(call, ruling);
  }),
  dropLapsed: anyEvent(({ group, seat, desk, sessions }) => {
    const lapsed: string[] = [];
    for (const [memberId, member] of group.members) {
      const deadline = sessions.lapseOf(memberId, member);
      if (!deadline) continue;
      seat.logger.info('group.member-lapsed', { group: group.id, member: memberId, deadline });
      lapsed.push(memberId);
    }
    desk.write(departure(group, lapsed, seat.clock.now()));
  }),
  forgetMember: on('memberRemoved', (context, { memberId }) => {
    const { group, desk, sessions, heartbeats, joins, syncs } = context;
    sessions.forget(memberId);
    for (const held of [heartbeats, joins, syncs].flatMap((calls) => [...calls.takeOf(memberId)])) {
      desk.conclude<never>(held, group.checkIdentity(held)!);
    }
  }),
  refuseOtherProtocol: on(['heartbeat', 'join'], ({ group, desk }, call) => {
    const message = `Group ${quote(group.id)} has members that use the ${group.terms.type} protocol.`;
    desk.answer<never>(call, failure('INCONSISTENT_GROUP_PROTOCOL', message));
  }),
  refuseNonMember: on(['sync', 'classicHeartbeat'], ({ group, desk }, call) => {
    desk.answer<never>(
      call,
      failure('UNKNOWN_MEMBER', `Group ${quote(group.id)} has no classic members.`),
    );
  }),
  abandonHeldCalls: anyEvent(({ heartbeats, joins, syncs }) => {
    for (const calls of [heartbeats, joins, syncs]) {
      for (const { reply } of calls.take()) reply({ ...deposed, outcome: 'unknown' });
    }
  }),
};
