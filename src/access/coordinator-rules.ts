/** The guard's table for groups and transactions. */
import type { AclOperation } from '../model/access-operations.ts';
import { success, type Failure } from '../model/errors.ts';
import type * as group from '../model/group-operations.ts';
import type * as transaction from '../model/transaction-operations.ts';
import type { Rights } from './rights.ts';
import { checkEach, lists, needs, visible, type Rule, type Rules } from './rule.ts';

type Partitions = readonly group.TopicPartition[];

const onGroup =
  (operation: AclOperation) =>
  (rights: Rights, { groupId }: { groupId: string }) =>
    rights.check(operation, 'group', groupId);

const onId =
  (operation: AclOperation) =>
  (rights: Rights, { transactionalId }: { transactionalId: string }) =>
    rights.check(operation, 'transactional-id', transactionalId);

const readsGroup = onGroup('Read');
const writesId = onId('Write');

const onTopics = (rights: Rights, operation: AclOperation, partitions: Partitions | undefined) =>
  checkEach(partitions, ({ topicId }) => rights.checkTopic(operation, topicId));

/** Each offset needs Read on its topic, and is refused by itself. The others go ahead. */
function offsetByOffset<Key extends string, Request extends Record<Key, Partitions>>(
  key: Key,
  check: (rights: Rights, request: NoInfer<Request>) => Failure | undefined,
): Rule<[Request], group.Refusals> {
  return async (rights, proceed, request) => {
    const refusal = check(rights, request);
    if (refusal) return refusal;
    const refusals = new Map<number, Failure>();
    const places: number[] = [];
    const allowed = request[key].filter(({ topicId }, place) => {
      const why = rights.checkTopic('Read', topicId);
      if (why) refusals.set(place, why);
      else places.push(place);
      return !why;
    });
    if (refusals.size === 0) return proceed(request);
    if (allowed.length === 0) return success(refusals);
    const result = await proceed({ ...request, [key]: allowed });
    if (!result.ok) return result;
    for (const [at, why] of result.value) refusals.set(places[at]!, why);
    return success(refusals);
  };
}

export const groupRules: Rules<group.GroupOperations> = {
  async heartbeat(rights, proceed, request) {
    const refusal =
      readsGroup(rights, request) ??
      checkEach(request.topics, (name) => rights.check('Describe', 'topic', name));
    if (refusal) return refusal;
    // The coordinator matches a pattern, now and as topics come, and so has to know for whom.
    const { principal, host } = rights.caller;
    return proceed(request.pattern ? { ...request, principal, principalHost: host } : request);
  },
  joinClassic: needs(readsGroup),
  syncClassic: needs(readsGroup),
  heartbeatClassic: needs(readsGroup),
  removeMembers: needs(readsGroup),
  commitOffsets: offsetByOffset(
    'offsets',
    (rights, request: group.CommitOffsets) =>
      (request.transaction && writesId(rights, request.transaction)) ?? readsGroup(rights, request),
  ),
  resetOffsets: offsetByOffset('offsets', readsGroup),
  deleteOffsets: offsetByOffset('partitions', onGroup('Delete')),
  async fetchOffsets(rights, proceed, request) {
    const { partitions } = request;
    const result =
      onGroup('Describe')(rights, request) ??
      onTopics(rights, 'Describe', partitions) ??
      (await proceed(request));
    return result.ok && !partitions ? success(visible(rights, result.value)) : result;
  },
  describe: needs(onGroup('Describe'), showGroup),
  list: needs(lists, (rights, groups) =>
    rights.permits('Describe', 'cluster')
      ? groups
      : groups.filter(({ groupId }) => rights.permits('Describe', 'group', groupId)),
  ),
  delete: needs(onGroup('Delete')),
};

const NO_BYTES = new Uint8Array();

function showGroup(rights: Rights, description: group.GroupDescription): group.GroupDescription {
  let hidesAssignments = false;
  const members = description.members.map((member) => {
    const topics = member.topics.filter((name) => rights.permits('Describe', 'topic', name));
    const assignment = visible(rights, member.assignment);
    const target = visible(rights, member.target);
    const isAssignedHidden =
      assignment.length + target.length < member.assignment.length + member.target.length;
    if (!isAssignedHidden && topics.length === member.topics.length) return member;
    hidesAssignments ||= isAssignedHidden;
    // A classic member's own bytes name its topics too.
    const bytes = { classicMetadata: NO_BYTES, classicAssignment: NO_BYTES };
    return { ...member, topics, assignment, target, ...bytes };
  });
  return { ...description, members, hidesAssignments };
}

export const transactionRules: Rules<transaction.TransactionOperations> = {
  start: needs(writesId),
  enrol: needs(
    (rights, { groupId, partitions, ...request }) =>
      writesId(rights, request) ??
      onTopics(rights, 'Write', partitions) ??
      (groupId === undefined ? undefined : readsGroup(rights, { groupId })),
  ),
  end: needs(writesId),
  begin: needs(writesId),
  finish: needs(writesId),
  transact: needs(
    (rights, { writes, consumed, ...request }) =>
      writesId(rights, request) ??
      onTopics(rights, 'Write', writes) ??
      (consumed && (readsGroup(rights, consumed) ?? onTopics(rights, 'Read', consumed.offsets))),
  ),
  abort: needs(writesId),
  abortInPartition: needs((rights) =>
    rights.check(rights.permits('ClusterAction', 'cluster') ? 'ClusterAction' : 'Alter', 'cluster'),
  ),
  describe: needs(onId('Describe'), showTransaction),
  list: needs(lists, (rights, all) =>
    all
      .filter(({ transactionalId: id }) => rights.permits('Describe', 'transactional-id', id))
      .map((one) => showTransaction(rights, one)),
  ),
  describeProducers: needs((rights, { topicId }) => rights.checkTopic('Read', topicId)),
};

function showTransaction(rights: Rights, description: transaction.TransactionDescription) {
  return { ...description, partitions: visible(rights, description.partitions) };
}
