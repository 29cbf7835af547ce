/** A group on a simulated cluster, and members that call a node's group operations directly. */
import { unwrap } from '../../src/model/errors.ts';
import { coordinatorPartition, OFFSETS_TOPIC } from '../../src/model/internal-topics.ts';
import { scenario } from './scenario.ts';

const TIMEOUT_MS = 20_000;
const OFFSETS_PARTITIONS = 2;

/** The script gets group `g`, and a topic `topic` with `partitions` partitions. */
export function groupScenario(t, { partitions = 4, ...options }, script) {
  const settings = {
    'offsets.topic.num.partitions': String(OFFSETS_PARTITIONS),
    'transaction.state.log.num.partitions': '1',
    ...options.settings,
  };
  return scenario(t, { voters: 1, ...options, settings }, async (cluster) => {
    const group = new ScriptedGroup(cluster, 'g');
    group.topicId = await group.createTopic('topic', partitions);
    await script(group, cluster);
  });
}

class ScriptedGroup {
  topicId;

  constructor(cluster, groupId) {
    this.cluster = cluster;
    this.groupId = groupId;
  }

  get operations() {
    return this.cluster.readyNodes[0].operations;
  }

  get coordinator() {
    return this.cluster.leaderOf(
      OFFSETS_TOPIC,
      coordinatorPartition(this.groupId, OFFSETS_PARTITIONS),
    );
  }

  async createTopic(name, partitionCount) {
    const request = { name, partitionCount, replicaCount: 1, settings: {} };
    return unwrap(await this.operations.createTopic(request, TIMEOUT_MS)).topicId;
  }

  /** `via` is the node to call. */
  call(operation, { via, ...fields } = {}) {
    const request = { groupId: this.groupId, timeoutMs: TIMEOUT_MS, forward: true, ...fields };
    return (via ?? this).operations.groups[operation](request);
  }

  async describe() {
    return unwrap(await this.call('describe'));
  }

  /** From `{ partition: offset }`. */
  offsets(byPartition) {
    return Object.entries(byPartition).map(([partition, offset]) => ({
      topicId: this.topicId,
      partition: Number(partition),
      offset,
    }));
  }

  /** As `{ partition: offset }`. */
  async committed(fields) {
    const fetched = unwrap(await this.call('fetchOffsets', { stable: false, ...fields }));
    return Object.fromEntries(
      fetched.map(({ partition, offset, isUnstable }) => [
        partition,
        isUnstable ? 'unstable' : offset,
      ]),
    );
  }

  /** Returns once another node, or for a cluster of one the same, has taken over. */
  async failOver() {
    const node = this.coordinator;
    node.losePower();
    if (this.cluster.nodes.length > 1)
      await this.cluster.until(
        'another node coordinates',
        () => this.coordinator && this.coordinator !== node,
      );
    await this.cluster.start();
  }

  member(memberId, subscription) {
    return new ConsumerMember(this, memberId, subscription);
  }

  async join(memberId, subscription) {
    const member = this.member(memberId, subscription);
    unwrap(await member.join());
    return member;
  }

  /** Has the members report in turn until the group is stable. */
  async settle(...members) {
    for (let round = 0; round < 20; round++) {
      for (const member of members) unwrap(await member.heartbeat());
      if ((await this.describe()).state === 'Stable') return;
      await this.cluster.sleep(20);
    }
    throw new Error('The group did not settle.');
  }

  classic(name, fields) {
    return new ClassicMember(this, name, fields);
  }

  /** Takes the members, the first of whom may be the only one so far, to a stable generation. */
  async stabilize(...members) {
    const joins = [];
    for (const member of members.toReversed()) {
      joins.push(member.join());
      await this.cluster.sleep(20);
    }
    const shares = Object.fromEntries(
      (await Promise.all(joins)).map(unwrap).map(({ memberId }) => [memberId, `for ${memberId}`]),
    );
    for (const synced of await Promise.all(members.map((member) => member.sync(shares))))
      unwrap(synced);
  }
}

const numbersOf = (lists) => lists.flatMap(({ partitions }) => partitions);

class ConsumerMember {
  epoch = 0;
  assignment = [];
  revoking = [];

  constructor(group, memberId, { instanceId, origin = 'grpc', ...subscription } = {}) {
    Object.assign(this, { group, memberId, instanceId, origin, subscription });
  }

  get claim() {
    return { memberId: this.memberId, epoch: this.epoch, instanceId: this.instanceId };
  }

  get partitions() {
    return numbersOf(this.assignment);
  }

  get revokingPartitions() {
    return numbersOf(this.revoking);
  }

  join(fields) {
    return this.heartbeat({
      member: { ...this.claim, epoch: 0 },
      topics: ['topic'],
      ...this.subscription,
      ...fields,
    });
  }

  /** By default it releases whatever it has been told to. */
  async heartbeat(fields) {
    const { origin, claim: member, assignment: owned } = this;
    const result = await this.group.call('heartbeat', { origin, member, owned, ...fields });
    if (result.ok && result.value.epoch >= this.epoch) {
      ({ epoch: this.epoch, assignment: this.assignment, revoking: this.revoking } = result.value);
    }
    return result;
  }

  leave(epoch = -1) {
    return this.heartbeat({ member: { ...this.claim, epoch } });
  }

  commit(byPartition, fields) {
    return this.group.call('commitOffsets', {
      member: this.claim,
      offsets: this.group.offsets(byPartition),
      ...fields,
    });
  }
}

class ClassicMember {
  memberId = '';
  epoch = -1;

  constructor(group, name, fields = {}) {
    Object.assign(this, { group, name, fields });
  }

  get claim() {
    return { memberId: this.memberId, epoch: this.epoch, instanceId: this.fields.instanceId };
  }

  async join(fields) {
    const result = await this.group.call('joinClassic', {
      memberId: this.memberId,
      clientId: this.name,
      clientHost: '/127.0.0.1',
      sessionTimeoutMs: 10_000,
      rebalanceTimeoutMs: 3000,
      protocolType: 'test',
      protocols: [{ name: 'plain', metadata: Buffer.from(this.name) }],
      takesIdFirst: false,
      canSkipAssignment: true,
      ...this.fields,
      ...fields,
    });
    if (result.ok) ({ memberId: this.memberId, generation: this.epoch } = result.value);
    return result;
  }

  /** `shares` has the bytes or text for each member id. */
  sync(shares = {}) {
    const assignments = Object.entries(shares).map(([memberId, share]) => ({
      memberId,
      assignment: Buffer.from(share),
    }));
    return this.group.call('syncClassic', { member: this.claim, assignments });
  }

  heartbeat() {
    return this.group.call('heartbeatClassic', { member: this.claim });
  }

  commit(byPartition) {
    return this.group.call('commitOffsets', {
      member: this.claim,
      offsets: this.group.offsets(byPartition),
    });
  }
}
