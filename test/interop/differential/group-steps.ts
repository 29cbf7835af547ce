/**
 * Seeded steps on a classic group, a group of the consumer protocol, and one that has only offsets.
 * A step is its title, and what to do to a party. They stay clear of the documented differences.
 */
import {
  ConsumerGroupDescribe,
  DeleteGroups,
  DescribeGroups,
  FindCoordinator,
  ListGroups,
} from '../../../src/api/kafka/messages/groups.ts';
import {
  ConsumerGroupHeartbeat,
  Heartbeat,
  JoinGroup,
  LeaveGroup,
  SyncGroup,
} from '../../../src/api/kafka/messages/membership.ts';
import {
  OffsetCommit,
  OffsetDelete,
  OffsetFetch,
} from '../../../src/api/kafka/messages/offsets.ts';
import {
  ClassicMember,
  fetchOffsets,
  joinConsumerGroup,
  joinRequest,
} from '../../support/kafka-coordinated.ts';
import { until } from './party.ts';

const SESSION = { sessionTimeoutMs: 120_000 };
const NOBODY = { memberId: 'nobody', generationId: 1 };
const MISSING_TOPIC = { name: 'missing', topicId: 'Q'.repeat(22) };

export function groupStep(random, name) {
  const pick = (...items) => random.pick(items);
  const rarely = (usual, ...odd) => (random.chance(0.2) ? random.pick(odd) : usual);
  const [classic, consumer, offsetsOnly] = ['classic', 'consumer', 'offsets'].map(
    (kind) => `${name}-${kind}`,
  );
  const anyGroup = pick(classic, consumer, offsetsOnly);
  const twist = rarely({}, { memberId: 'stranger' }, { generationId: 99 });
  const claimIn = ({ members }, groupId) => ({
    ...(members.get(groupId)?.claim ?? NOBODY),
    groupId,
    ...twist,
  });
  const topicOf = (party, isMissing) => (isMissing ? MISSING_TOPIC : party.topic);

  /** Draws the version and the other choices once, for both parties. */
  const step = (api, choices, act) => {
    const version = choices.version ?? random.integer(...api.versions);
    const title = `${api.name} v${version} ${JSON.stringify({ anyGroup, twist, ...choices })}`;
    const ask = (party) => (request) => party.client.call(api, request, version);
    return [title, (party) => act({ ...party, ...choices, party, version, ask: ask(party) })];
  };

  const join = () =>
    step(
      JoinGroup,
      { instanceId: rarely(undefined, 'static') },
      async ({ client, members, version, instanceId }) => {
        const groupInstanceId = version >= 5 ? instanceId : undefined;
        if (!members.has(classic))
          members.set(classic, new ClassicMember(client, classic, { ...SESSION, groupInstanceId }));
        // A static member speaks no version that lacks its id.
        return members
          .get(classic)
          .join(members.get(classic).claim.groupInstanceId ? Math.max(5, version) : version);
      },
    );

  const sync = () =>
    step(
      SyncGroup,
      { protocolName: rarely('default', 'other', null) },
      ({ party, ask, protocolName }) => {
        const claim = claimIn(party, classic);
        const assignments = [{ memberId: claim.memberId, assignment: Buffer.from('share') }];
        return ask({ ...claim, protocolType: 'connect', protocolName, assignments });
      },
    );

  const badJoin = () => {
    const fault = pick(
      { sessionTimeoutMs: 1 },
      { groupId: '' },
      { memberId: 'stranger' },
      { protocols: [] },
      { protocolType: '' },
    );
    return step(
      JoinGroup,
      { fault },
      async ({ members, ask }) =>
        members.has(classic) && ask(joinRequest(classic, { ...SESSION, ...fault })),
    );
  };

  /** A second member comes, is left out of the assignment, and goes. */
  const visit = () =>
    step(JoinGroup, {}, async ({ client, spare, members, version }) => {
      const host = members.get(classic);
      if (!host) return undefined;
      await host.join();
      await host.sync();
      const guest = new ClassicMember(spare, classic, SESSION);
      const joining = guest.join(version);
      await until(async () => (await host.heartbeat()) === 27);
      const seen = { host: await host.join(), guest: await joining };
      const syncing = guest.sync();
      await host.sync({ [host.memberId]: 'all' });
      const synced = await syncing;
      const left = await client.call(LeaveGroup, { groupId: classic, members: [guest.claim] });
      return { seen, synced, left, after: await host.heartbeat() };
    });

  const leave = () =>
    step(LeaveGroup, {}, async ({ party, members, ask }) => {
      const claim = claimIn(party, classic);
      const left = await ask({ ...claim, members: [claim] });
      if (!left.errorCode && !left.members[0]?.errorCode) members.delete(classic);
      return left;
    });

  const joinConsumers = () => {
    const fault = rarely(
      {},
      { rebalanceTimeoutMs: -1 },
      { topicPartitions: null },
      { serverAssignor: 'odd' },
      { rackId: '' },
      { memberEpoch: -3 },
    );
    return step(ConsumerGroupHeartbeat, { fault }, async ({ client, members, version }) => {
      const joined = await joinConsumerGroup(
        client,
        consumer,
        { subscribedTopicNames: [name], ...fault },
        version,
      );
      if (!joined.errorCode)
        members.set(consumer, { claim: { memberId: 'one', generationId: joined.memberEpoch } });
      return joined;
    });
  };

  const beatConsumers = () =>
    step(
      ConsumerGroupHeartbeat,
      { leaves: random.chance(0.3) },
      async ({ party, members, leaves, ask }) => {
        if (!members.has(consumer)) return undefined;
        const { memberId, generationId } = claimIn(party, consumer);
        const answer = await ask({
          groupId: consumer,
          memberId,
          memberEpoch: leaves ? -1 : generationId,
        });
        if (leaves && !answer.errorCode) members.delete(consumer);
        return answer;
      },
    );

  const commit = () => {
    const choices = {
      // Kafka refuses the older versions from members of the consumer protocol.
      version: anyGroup === consumer ? pick(9, 10) : undefined,
      asMember: random.chance(0.6),
      isMissing: random.chance(0.1),
      partitions: [0, pick(1, 1, 5)].slice(0, pick(1, 2)).map((partitionIndex) => ({
        partitionIndex,
        committedOffset: rarely(random.integer(0, 9), -1),
        committedLeaderEpoch: pick(-1, 0),
        committedMetadata: partitionIndex === 0 ? rarely('note', null) : pick('', 'x'.repeat(5000)),
      })),
    };
    return step(OffsetCommit, choices, ({ party, asMember, isMissing, partitions, ask }) => {
      const claim = asMember ? claimIn(party, anyGroup) : { groupId: anyGroup, memberId: '' };
      const topics = [{ ...topicOf(party, isMissing), partitions }];
      return ask({ ...claim, generationIdOrMemberEpoch: claim.generationId, topics });
    });
  };

  const fetch = () =>
    step(
      OffsetFetch,
      { all: random.chance(0.3), isMissing: random.chance(0.1), requireStable: random.chance(0.5) },
      ({ party, client, all, isMissing, version, requireStable }) => {
        const topics =
          all && version >= 2
            ? null
            : [{ ...topicOf(party, isMissing), partitionIndexes: [0, 1, 5] }];
        return fetchOffsets(client, anyGroup, topics, { version, requireStable });
      },
    );

  const list = () => {
    const filters = {
      statesFilter: pick([], ['Stable'], ['empty', 'odd']),
      typesFilter: pick([], ['Classic'], ['consumer']),
    };
    return step(ListGroups, filters, async ({ ask }) =>
      (await ask(filters)).groups.filter(({ groupId }) => groupId.startsWith(`${name}-`)),
    );
  };

  const includeAuthorizedOperations = random.chance(0.5);
  const keyType = pick(0, 1);
  const doomed = [{ name: rarely(name, 'missing'), partitions: [{ partitionIndex: pick(1, 5) }] }];
  return pick(
    join,
    join,
    sync,
    sync,
    badJoin,
    visit,
    leave,
    joinConsumers,
    beatConsumers,
    commit,
    commit,
    commit,
    fetch,
    fetch,
    list,
    () => step(Heartbeat, {}, ({ party, ask }) => ask(claimIn(party, classic))),
    () =>
      step(DescribeGroups, {}, ({ ask }) =>
        ask({ groups: [anyGroup], includeAuthorizedOperations }),
      ),
    () =>
      step(ConsumerGroupDescribe, {}, ({ ask }) =>
        ask({ groupIds: [anyGroup], includeAuthorizedOperations }),
      ),
    () => step(DeleteGroups, {}, ({ ask }) => ask({ groupsNames: [anyGroup] })),
    () => step(OffsetDelete, { doomed }, ({ ask }) => ask({ groupId: anyGroup, topics: doomed })),
    () =>
      step(FindCoordinator, { keyType }, ({ ask }) =>
        ask({ key: anyGroup, keyType, coordinatorKeys: [anyGroup, 'other'] }),
      ),
  )();
}
