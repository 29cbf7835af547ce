/** Kafka's classic protocol, in which the members agree on a generation and one of them assigns. */
import { failure, type Failure } from '../model/errors.ts';
import type { ClassicJoined, ClassicSynced, MemberClaim } from '../model/group-operations.ts';
import { quote } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Join, Sync } from './commands.ts';
import type { Group } from './group.ts';
import { checkIds, checkRoom, checkSessionTimeout, departure } from './membership.ts';
import { BLANK_MEMBER, NO_BYTES, type GroupRecord, type Member } from './records.ts';

const MAX_PROTOCOLS = 100;
/** The leader gets all members' metadata in one answer. */
const MAX_GROUP_METADATA_BYTES = 32 * 1024 * 1024;

type Protocols = Member['protocols'];

const inconsistent = (message: string) => failure('INCONSISTENT_GROUP_PROTOCOL', message);

export const metadataOf = ({ protocols }: Pick<Member, 'protocols'>, protocolName: string) =>
  protocols.find(({ name }) => name === protocolName)?.metadata;

/** The member that a join comes from or, for a static one that has restarted, replaces. */
export const formerIdOf = (group: Group, { memberId, instanceId = '' }: Join): string =>
  memberId || (group.instances.get(instanceId) ?? '');

/** Each member's protocols, as they would be after the join. */
function protocolsWith(group: Group, request: Join): Protocols[] {
  const formerId = formerIdOf(group, request);
  const others = [...group.members].filter(([memberId]) => memberId !== formerId);
  return [...others.map(([, { protocols }]) => protocols), request.protocols];
}

/** Each member votes for its favourite among those that all of them speak. */
function chooseProtocol(members: readonly Protocols[]): string | undefined {
  const shared = members[0]!.filter(({ name }) =>
    members.every((protocols) => metadataOf({ protocols }, name)),
  );
  const votes = new Map(shared.map(({ name }) => [name, 0]));
  if (votes.size === 0) return undefined;
  for (const protocols of members) {
    const { name } = protocols.find((protocol) => votes.has(protocol.name))!;
    votes.set(name, votes.get(name)! + 1);
  }
  return [...votes].reduce((best, each) => (each[1] > best[1] ? each : best))[0];
}

/** `promised` are the ids that have been given out, and not yet joined with. */
export function checkJoin(
  group: Group,
  request: Join,
  promised: ReadonlyMap<string, unknown>,
  settings: NodeSettings,
): Failure | undefined {
  const { memberId, instanceId, protocolType, protocols } = request;
  const malformed = checkIds(request) ?? checkSessionTimeout(request.sessionTimeoutMs, settings);
  if (malformed) return malformed;
  const isPromised = !instanceId && promised.has(memberId);
  const stranger = memberId && !isPromised ? group.checkIdentity(request) : undefined;
  if (stranger) return stranger;

  if (protocolType === '' || protocols.length === 0 || protocols.length > MAX_PROTOCOLS) {
    return inconsistent(
      `A member needs a protocol type, and from 1 to ${MAX_PROTOCOLS} protocols.`,
    );
  }
  if (group.members.size > 0 && protocolType !== group.terms.protocolType) {
    return inconsistent(`The group's protocol type is ${quote(group.terms.protocolType)}.`);
  }
  const all = protocolsWith(group, request);
  if (chooseProtocol(all) === undefined)
    return inconsistent('No protocol is spoken by every member.');
  if (
    all.flat().reduce((sum, { metadata }) => sum + metadata.length, 0) > MAX_GROUP_METADATA_BYTES
  ) {
    return failure(
      'GROUP_FULL',
      `The members' metadata would exceed ${MAX_GROUP_METADATA_BYTES} bytes.`,
    );
  }
  const isNew = formerIdOf(group, request) === '';
  return isNew ? checkRoom(group, group.members.size + promised.size, settings) : undefined;
}

/** Whether a member joins again with just what it had. */
export function isRepeat(group: Group, { memberId, protocols }: Join): boolean {
  const known = group.members.get(memberId)?.protocols;
  return (
    known?.length === protocols.length &&
    known.every(
      ({ name, metadata }, at) =>
        name === protocols[at]!.name && Buffer.compare(metadata, protocols[at]!.metadata) === 0,
    )
  );
}

/** Whether a static member has restarted, and can carry on in its predecessor's generation. */
export function canSucceed(group: Group, request: Join): boolean {
  const isSuccessor = request.memberId === '' && formerIdOf(group, request) !== '';
  return isSuccessor && chooseProtocol(protocolsWith(group, request)) === group.terms.protocolName;
}

/** Records the joiner as `memberId`, and then the milestone that this makes for the group. */
export function admit(
  group: Group,
  memberId: string,
  request: Join,
  event: 'rebalanceBegan' | 'generationAssigned',
  timeMs: number,
): GroupRecord[] {
  const { clientId, clientHost, sessionTimeoutMs, rebalanceTimeoutMs, protocols, protocolType } =
    request;
  const formerId = formerIdOf(group, request);
  const instanceId = group.members.get(formerId)?.instanceId ?? request.instanceId ?? '';
  const member = {
    ...BLANK_MEMBER,
    instanceId,
    clientId,
    clientHost,
    sessionTimeoutMs,
    rebalanceTimeoutMs,
    protocols,
  };
  const isSuccessor = formerId !== '' && formerId !== memberId;
  const leaderId =
    isSuccessor && formerId === group.terms.leaderId ? memberId : group.terms.leaderId;
  return [
    ...(isSuccessor ? group.successionRecords(formerId, memberId) : []),
    group.memberRecord(memberId, member),
    group.milestone(event, timeMs, { type: 'classic', protocolType, leaderId }),
  ];
}

/**
 * From those who have joined. A static member that has not keeps its place until its session ends,
 * but cannot lead, so with only such members there is no generation yet.
 */
export function formGeneration(
  group: Group,
  hasJoined: (memberId: string) => boolean,
  timeMs: number,
): GroupRecord[] {
  const memberIds = [...group.members.keys()];
  const stays = (memberId: string) =>
    hasJoined(memberId) || group.members.get(memberId)!.instanceId !== '';
  const absent = memberIds.filter((memberId) => !stays(memberId));
  const leaderId = [group.terms.leaderId, ...memberIds].find(
    (id) => group.members.has(id) && hasJoined(id),
  );
  if (leaderId === undefined) return departure(group, absent, timeMs);

  const epoch = group.nextEpoch;
  const protocolName = chooseProtocol(
    memberIds.filter(stays).map((id) => group.members.get(id)!.protocols),
  )!;
  return [
    ...absent.flatMap((memberId) => group.removalRecords(memberId)),
    group.milestone('generationFormed', timeMs, {
      epoch,
      assignmentEpoch: epoch,
      protocolName,
      leaderId,
    }),
  ];
}

export function joinedOf(group: Group, memberId: string): ClassicJoined {
  const { epoch: generation, protocolType, protocolName, leaderId } = group.terms;
  const members = Array.from(memberId === leaderId ? group.members : [], ([id, member]) => ({
    memberId: id,
    instanceId: member.instanceId,
    metadata: metadataOf(member, protocolName) ?? NO_BYTES,
  }));
  return {
    isIdOnly: false,
    memberId,
    generation,
    protocolType,
    protocolName,
    leaderId,
    skipAssignment: false,
    members,
  };
}

/** A leader's successor must not assign. A client too old to be told so is told that it does not lead. */
export function succeededOf(
  group: Group,
  memberId: string,
  formerId: string,
  request: Join,
): ClassicJoined {
  const joined = joinedOf(group, memberId);
  if (joined.leaderId !== memberId) return joined;
  return request.canSkipAssignment
    ? { ...joined, skipAssignment: true }
    : { ...joined, leaderId: formerId, members: [] };
}

export function idOnly(memberId: string): ClassicJoined {
  const blank = {
    protocolType: '',
    protocolName: '',
    leaderId: '',
    skipAssignment: false,
    members: [],
  };
  return { ...blank, isIdOnly: true, memberId, generation: -1 };
}

export function checkGeneration(group: Group, claim: MemberClaim): Failure | undefined {
  const { epoch } = group.terms;
  const stranger = group.checkIdentity(claim);
  if (stranger || claim.epoch === epoch) return stranger;
  return failure('ILLEGAL_GENERATION', `The group is in generation ${epoch}, not ${claim.epoch}.`);
}

export function checkSync(group: Group, request: Sync): Failure | undefined {
  const { protocolType, protocolName } = group.terms;
  const agrees =
    (request.protocolType ?? protocolType) === protocolType &&
    (request.protocolName ?? protocolName) === protocolName;
  return (
    checkGeneration(group, request.member) ??
    (agrees
      ? undefined
      : inconsistent(`The group speaks ${quote(protocolName)} of ${quote(protocolType)}.`))
  );
}

/** A member that the leader left out gets empty bytes. */
export function adoptAssignments(
  group: Group,
  { assignments }: Sync,
  timeMs: number,
): GroupRecord[] {
  const given = new Map(assignments.map(({ memberId, assignment }) => [memberId, assignment]));
  return [
    ...Array.from(group.members.keys(), (id) =>
      group.assignmentRecord(id, { target: [], classic: given.get(id) ?? NO_BYTES }),
    ),
    group.milestone('generationAssigned', timeMs),
  ];
}

export function syncedOf({ terms, assignments }: Group, memberId: string): ClassicSynced {
  const { protocolType, protocolName } = terms;
  return { protocolType, protocolName, assignment: assignments.get(memberId)?.classic ?? NO_BYTES };
}

export function longestRebalanceMs({ members }: Group): number {
  return [...members.values()].reduce(
    (most, member) => Math.max(most, member.rebalanceTimeoutMs),
    0,
  );
}
