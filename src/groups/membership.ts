/** What holds for the members of both protocols. */
import { failure, type Failure } from '../model/errors.ts';
import type { MemberClaim } from '../model/group-operations.ts';
import { quote } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import { checkIdLength } from './commands.ts';
import type { Group } from './group.ts';
import type { GroupRecord } from './records.ts';

export function checkSessionTimeout(
  timeoutMs: number,
  settings: NodeSettings,
): Failure | undefined {
  const least = settings['group.min.session.timeout.ms'];
  const most = settings['group.max.session.timeout.ms'];
  if (timeoutMs >= least && timeoutMs <= most) return undefined;
  const message = `The session timeout must be from ${least} to ${most} ms, not ${timeoutMs}.`;
  return failure('INVALID_SESSION_TIMEOUT', message);
}

export function checkIds({
  memberId,
  instanceId,
}: Omit<MemberClaim, 'epoch'>): Failure | undefined {
  return (
    checkIdLength('INVALID_REQUEST', 'member id', memberId) ??
    checkIdLength('INVALID_REQUEST', 'instance id', instanceId)
  );
}

export function checkRoom(
  group: Group,
  count: number,
  settings: NodeSettings,
): Failure | undefined {
  if (count < settings['group.max.size']) return undefined;
  return failure(
    'GROUP_FULL',
    `Group ${quote(group.id)} has ${count} members, which is group.max.size.`,
  );
}

/** Members go, and the rest rebalance. */
export function departure(
  group: Group,
  memberIds: readonly string[],
  timeMs: number,
): GroupRecord[] {
  if (memberIds.length === 0) return [];
  const removals = memberIds.flatMap((memberId) => group.removalRecords(memberId));
  const epoch = group.nextEpoch;
  if (memberIds.length === group.members.size) {
    const protocolName = group.terms.type === 'classic' ? '' : group.terms.protocolName;
    const terms = { epoch, assignmentEpoch: epoch, protocolName, leaderId: '' };
    return [...removals, group.milestone('emptied', timeMs, terms)];
  }
  return group.terms.type === 'classic'
    ? [...removals, group.milestone('rebalanceBegan', timeMs)]
    : [...removals, group.milestone('epochRaised', timeMs, { epoch })];
}

export function decideRemoval(
  group: Group,
  claims: readonly Omit<MemberClaim, 'epoch'>[],
  timeMs: number,
) {
  const refusals = new Map<number, Failure>();
  const leavers = new Set<string>();
  claims.forEach(({ memberId: given, instanceId }, index) => {
    const memberId = given || (group.instances.get(instanceId ?? '') ?? '');
    const why = group.checkIdentity({ memberId, instanceId });
    if (why) refusals.set(index, why);
    else leavers.add(memberId);
  });
  return { records: departure(group, [...leavers], timeMs), answer: refusals };
}
