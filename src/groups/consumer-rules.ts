/** Joining, changing and leaving a consumer group (KIP-848), from Kafka's clients and over gRPC. */
import { failure, type Failure } from '../model/errors.ts';
import {
  JOIN_EPOCH,
  LEAVE_EPOCH,
  STEP_AWAY_EPOCH,
  type MemberClaim,
  type Membership,
} from '../model/group-operations.ts';
import { checkTopicName, quote } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import { assignors } from './assignors.ts';
import type { Heartbeat } from './commands.ts';
import type { Group } from './group.ts';
import { checkIds, checkRoom, checkSessionTimeout, departure } from './membership.ts';
import { areSamePartitions } from './partition-map.ts';
import { BLANK_MEMBER, type GroupRecord, type Member } from './records.ts';

const DEFAULT_REBALANCE_TIMEOUT_MS = 300_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const MAX_TOPICS = 10_000;
const MIN_HEARTBEAT_INTERVAL_MS = 25;
/** An epoch has 31 bits, and needs room to rise. */
const EPOCH_FLOOR_WRAP = 2 ** 30;

const invalid = (message: string) => failure('INVALID_REQUEST', message);

/** What is wrong with the request itself, whatever the group. */
export function checkHeartbeat(request: Heartbeat, settings: NodeSettings): Failure | undefined {
  const { member, topics, assignor, sessionTimeoutMs } = request;
  if (member.epoch < STEP_AWAY_EPOCH) return invalid(`${member.epoch} is not a member epoch.`);
  if (member.epoch === STEP_AWAY_EPOCH && !member.instanceId) {
    return invalid('Only a member with an instance id can step away.');
  }
  if (member.epoch === JOIN_EPOCH && !topics && request.pattern === undefined) {
    return invalid('A member must join with topics or a pattern.');
  }
  if (topics && topics.length > MAX_TOPICS)
    return invalid(`A member may list ${MAX_TOPICS} topics.`);
  if (assignor && !assignors.has(assignor)) {
    const names = [...assignors.keys()].join(', ');
    return failure(
      'UNSUPPORTED_ASSIGNOR',
      `The assignor ${quote(assignor)} is not one of ${names}.`,
    );
  }
  for (const name of ['rebalanceTimeoutMs', 'processingTimeoutMs', 'waitMs'] as const) {
    const value = request[name] ?? 0;
    if (!(value >= 0 && value <= MAX_TIMEOUT_MS))
      return invalid(`${name} must be from 0 to ${MAX_TIMEOUT_MS}.`);
  }
  return (
    checkIds(member) ??
    (sessionTimeoutMs === undefined
      ? undefined
      : checkSessionTimeout(sessionTimeoutMs, settings)) ??
    // Kafka's clients learn of a bad name from their metadata requests.
    (request.origin === 'grpc' ? topics?.map(checkTopicName).find(Boolean) : undefined)
  );
}

/** Why the caller is not, or no longer, the member that it claims to be. */
export function checkMember(group: Group, claim: MemberClaim): Failure | undefined {
  const stranger = group.checkIdentity(claim);
  if (stranger) return stranger;
  const { joinEpoch, epoch, isAway } = group.members.get(claim.memberId)!;
  if (!isAway && claim.epoch >= joinEpoch && claim.epoch <= epoch) return undefined;
  const truth = isAway ? 'has stepped away' : `is in epoch ${epoch}, not ${claim.epoch}`;
  return failure('FENCED_MEMBER_EPOCH', `Member ${quote(claim.memberId)} ${truth}.`);
}

export function checkJoin(
  group: Group,
  request: Heartbeat,
  settings: NodeSettings,
): Failure | undefined {
  const { memberId, instanceId = '' } = request.member;
  const holderId = group.instances.get(instanceId);
  const known = group.members.get(memberId);
  if (known && known.instanceId !== instanceId) {
    return invalid(`Member ${quote(memberId)} joined with another instance id.`);
  }
  if (known) return undefined;
  if (holderId === undefined) return checkRoom(group, group.members.size, settings);
  if (request.origin === 'grpc' || group.members.get(holderId)!.isAway) return undefined;
  return failure('UNRELEASED_INSTANCE_ID', `A live member is instance ${quote(instanceId)}.`);
}

/** Takes in a joiner, or what a member changes. The group's epoch rises if the targets may change. */
export function enrol(
  group: Group,
  request: Heartbeat,
  settings: NodeSettings,
  timeMs: number,
  logEndOffset: number,
): GroupRecord[] {
  const { memberId, instanceId = '' } = request.member;
  const isGrpc = request.origin === 'grpc';
  const formerId = group.members.has(memberId) ? memberId : group.instances.get(instanceId);
  const former = formerId === undefined ? undefined : group.members.get(formerId);
  // A cursor outlives its group's deletion, and its member id may join again. Every epoch takes a
  // record, so the length of the log is past them all.
  const floor = isGrpc && !former ? (logEndOffset % EPOCH_FLOOR_WRAP) + 1 : 0;
  const epoch = Math.max(group.nextEpoch, floor);
  const fresh: Member = {
    ...BLANK_MEMBER,
    instanceId,
    isGrpc,
    epoch,
    joinEpoch: epoch,
    sessionTimeoutMs: settings['group.consumer.session.timeout.ms'],
    rebalanceTimeoutMs: DEFAULT_REBALANCE_TIMEOUT_MS,
  };
  // A static member's successor has its partitions, and nothing else of it.
  const isSuccessor = former && formerId !== memberId;
  const base = isSuccessor
    ? { ...fresh, assignment: former.assignment, epoch: former.epoch, joinEpoch: former.epoch }
    : (former ?? fresh);
  const member = updated(base, request);
  if (member === former) return [];

  const records = isSuccessor ? group.successionRecords(formerId!, memberId) : [];
  records.push(group.memberRecord(memberId, member));
  if (former && wantsTheSame(former, member)) return records;
  const founding = {
    type: 'consumer',
    protocolType: 'consumer',
    protocolName: isGrpc ? 'range' : 'uniform',
    assignmentEpoch: epoch - 1,
  } as const;
  const terms = { epoch, ...(group.members.size === 0 && founding) };
  return [...records, group.milestone('epochRaised', timeMs, terms)];
}

const plainFields = [
  'clientId',
  'clientHost',
  'rackId',
  'pattern',
  'principal',
  'principalHost',
  'assignor',
  'sessionTimeoutMs',
  'rebalanceTimeoutMs',
] as const;

/** The same object if the request changes nothing. */
function updated(member: Member, request: Heartbeat): Member {
  let next = member.isAway ? { ...member, isAway: false } : member;
  for (const name of plainFields) {
    const given = request[name] ?? member[name];
    const value = typeof given === 'number' ? Math.ceil(given) : given;
    if (value !== member[name]) next = { ...next, [name]: value };
  }
  const topics = request.topics && [...new Set(request.topics)].sort();
  return topics && !areSameNames(topics, member.topics) ? { ...next, topics } : next;
}

const areSameNames = (some: readonly string[], others: readonly string[]) =>
  some.length === others.length && some.every((name, at) => name === others[at]);

const wantsTheSame = (one: Member, other: Member) =>
  areSameNames(one.topics, other.topics) &&
  one.pattern === other.pattern &&
  one.principal === other.principal &&
  one.principalHost === other.principalHost &&
  one.assignor === other.assignor;

export function leave(
  group: Group,
  { memberId, epoch }: MemberClaim,
  timeMs: number,
): GroupRecord[] {
  const member = group.members.get(memberId);
  if (!member) return [];
  if (epoch === LEAVE_EPOCH) return departure(group, [memberId], timeMs);
  return [group.memberRecord(memberId, { ...member, isAway: true, revoking: [] })];
}

export function farewell({ memberId, epoch }: MemberClaim): Membership {
  return {
    memberId,
    epoch,
    heartbeatIntervalMs: 0,
    sessionTimeoutMs: 0,
    assignment: [],
    revoking: [],
    isNews: false,
  };
}

/** `before` is the member as the request found it. */
export function membershipOf(
  group: Group,
  request: Heartbeat,
  before: Member | undefined,
  settings: NodeSettings,
): Membership {
  const { memberId } = request.member;
  const { epoch, sessionTimeoutMs, assignment, revoking } = group.members.get(memberId)!;
  const isFull =
    request.owned &&
    request.rebalanceTimeoutMs !== undefined &&
    (request.topics ?? request.pattern) !== undefined;
  const isNews =
    !!isFull ||
    request.member.epoch !== before?.epoch ||
    !areSamePartitions(before.assignment, assignment);

  // Kafka's members learn of a change only by asking, so they ask often while one is under way.
  const isSettled = group.unsettled.size === 0 && group.terms.assignmentEpoch === group.terms.epoch;
  const heartbeatIntervalMs = Math.min(
    settings['group.consumer.heartbeat.interval.ms'],
    Math.ceil(sessionTimeoutMs / 3),
    isSettled ? Infinity : Math.max(MIN_HEARTBEAT_INTERVAL_MS, group.members.size),
  );
  return { memberId, epoch, heartbeatIntervalMs, sessionTimeoutMs, assignment, revoking, isNews };
}
