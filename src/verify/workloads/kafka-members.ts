/** Members that speak Kafka's two group protocols to the coordinator, and read over gRPC. */
import { KeelsonError } from '../../model/errors.ts';
import { JOIN_EPOCH, LEAVE_EPOCH, type MemberClaim } from '../../model/group-operations.ts';
import { invariant } from '../../model/invariant.ts';
import type { GroupCall } from './client-process.ts';
import { SESSION_MS, type Life, type Living } from './lives.ts';
import { GROUP, INPUT, Membership } from './membership.ts';
import type { ReadRecord, Target } from './records.ts';

const TIMEOUT_MS = 3 * SESSION_MS;
const REBALANCE_TIMEOUT_MS = 2 * SESSION_MS;
const HEARTBEAT_MS = SESSION_MS / 10;

class KafkaMember {
  claim: MemberClaim = { memberId: '', epoch: JOIN_EPOCH };
  readonly toGroup: { groupId: string; timeoutMs: number; forward: false };
  readonly topicId: string;
  readonly membership: Membership;
  readonly #life: Life;
  /** A partition whose read broke off among its records. It comes first until a read reaches the end. */
  #unfinished: number | undefined;

  constructor(life: Life, targets: readonly Target[]) {
    this.#life = life;
    this.toGroup = { groupId: life.scoped(GROUP), timeoutMs: TIMEOUT_MS, forward: false };
    this.membership = new Membership(life, targets);
    this.topicId = targets[0]!.topicId;
  }

  ask<Value>(action: GroupCall<Value>): Promise<Value> {
    this.membership.ask();
    const { groups } = this.#life.host;
    invariant(groups, 'a Kafka member runs only where the host links it to the coordinator');
    return groups(this.toGroup.groupId, action);
  }

  hold(claim: MemberClaim, partitions: readonly number[]): void {
    this.claim = claim;
    this.membership.keepOnly(partitions);
    for (const partition of partitions) this.membership.own(partition);
  }

  /** Consumes what is new in one of its partitions, and commits all that it has consumed. */
  async work(): Promise<void> {
    const { membership, topicId } = this;
    const life = this.#life;
    if (membership.owned.length === 0) return;
    const partition =
      membership.owned.find((one) => one === this.#unfinished) ??
      life.random.pick(membership.owned);
    const offset = membership.positions.get(partition) ?? (await this.#fetchOffset(partition));
    if (offset === undefined) return;
    membership.positions.set(partition, offset);
    membership.consume(partition, await this.#read(partition, offset));
    await membership.commit(async () => {
      const offsets = [...membership.positions].map(([at, next]) => ({
        topicId,
        partition: at,
        offset: next,
      }));
      const commit = { ...this.toGroup, member: this.claim, offsets };
      const [refusal] = (await this.ask((groups) => groups.commitOffsets(commit))).values();
      if (refusal) throw KeelsonError.from(refusal);
    }, this.claim.epoch);
  }

  /** A long backlog seldom arrives whole over a network that loses messages, so any part counts. */
  async #read(partition: number, offset: number): Promise<ReadRecord[]> {
    const life = this.#life;
    const records: ReadRecord[] = [];
    const request = { topic: life.scoped(INPUT), partition, offset, stopAtEnd: true };
    const reading = life.stub().follow('Read', request, (response) => {
      for (const record of response.records) records.push(record);
    });
    const hasFailed = (await life.call('Read', reading)) instanceof KeelsonError;
    if (!hasFailed) this.#unfinished = undefined;
    else if (records.length > 0) this.#unfinished = partition;
    return records;
  }

  async #fetchOffset(partition: number): Promise<number | undefined> {
    const partitions = [{ topicId: this.topicId, partition }];
    const fetching = this.ask((groups) =>
      groups.fetchOffsets({ ...this.toGroup, partitions, stable: true }),
    );
    const fetched = await this.#life.call('OffsetFetch', fetching);
    return fetched instanceof KeelsonError ? undefined : Math.max(0, fetched[0]!.offset);
  }
}

/** KIP-848. It can share a group with members that use gRPC. */
export const consumerProtocolMember: Living = async (life, targets) => {
  const member = new KafkaMember(life, targets);
  const heartbeat = (claim: MemberClaim) => {
    const request = {
      ...member.toGroup,
      origin: 'kafka',
      member: claim,
      topics: [life.scoped(INPUT)],
      sessionTimeoutMs: SESSION_MS,
      rebalanceTimeoutMs: REBALANCE_TIMEOUT_MS,
      owned: [{ topicId: member.topicId, partitions: member.membership.owned }],
    } as const;
    return life.call(
      'ConsumerGroupHeartbeat',
      member.ask((groups) => groups.heartbeat(request)),
    );
  };
  let joins = 0;
  const startOver = () =>
    member.hold({ memberId: `${life.name}/${joins++}`, epoch: JOIN_EPOCH }, []);
  startOver();
  while (await life.next()) {
    const answer = await heartbeat(member.claim);
    if (answer instanceof KeelsonError) {
      if (!answer.retriable) startOver();
      continue;
    }
    const { memberId, epoch, assignment } = answer;
    member.hold(
      { memberId, epoch },
      assignment.flatMap(({ partitions }) => partitions),
    );
    await member.work();
    await life.sleep(HEARTBEAT_MS);
  }
  member.hold(member.claim, []);
  await heartbeat({ ...member.claim, epoch: LEAVE_EPOCH });
};

/** An eager member of a classic group, whose leader deals the partitions out in turn. */
export const classicMember: Living = async (life, targets) => {
  const member = new KafkaMember(life, targets);
  let memberId = '';
  let dealtCount = Infinity;

  const join = async () => {
    const joined = await member.ask((groups) =>
      groups.joinClassic({
        ...member.toGroup,
        memberId,
        clientId: life.name,
        clientHost: life.lineage,
        sessionTimeoutMs: SESSION_MS,
        rebalanceTimeoutMs: REBALANCE_TIMEOUT_MS,
        protocolType: 'simulated',
        protocols: [{ name: 'in-turn', metadata: Buffer.of(targets.length) }],
        takesIdFirst: true,
        canSkipAssignment: false,
      }),
    );
    ({ memberId } = joined);
    if (joined.isIdOnly) return false;
    const { generation: epoch, members } = joined;
    dealtCount = members.length > 0 ? targets.length : Infinity;
    const all = targets.map(({ partition }) => partition);
    const assignments = members.map((one, index) => ({
      memberId: one.memberId,
      assignment: Buffer.from(all.filter((at) => (at + epoch) % members.length === index)),
    }));
    const claim = { memberId, epoch };
    const synced = await member.ask((groups) =>
      groups.syncClassic({ ...member.toGroup, member: claim, assignments }),
    );
    member.hold(claim, [...synced.assignment]);
    return true;
  };
  const stay = async () => {
    await member.ask((groups) =>
      groups.heartbeatClassic({ ...member.toGroup, member: member.claim }),
    );
    // The leader rejoins when it sees partitions that it has not dealt.
    return targets.length <= dealtCount;
  };

  let isIn = false;
  while (await life.next()) {
    const result: boolean | KeelsonError = await (isIn
      ? life.call('Heartbeat', stay())
      : life.call('JoinGroup', join()));
    if (!(result instanceof KeelsonError)) isIn = result;
    else if (!result.retriable) isIn = false;
    if (result instanceof KeelsonError && result.code === 'UNKNOWN_MEMBER') memberId = '';
    if (isIn) await member.work();
    else member.hold(member.claim, []);
    if (isIn) await life.sleep(HEARTBEAT_MS);
  }
  member.hold(member.claim, []);
  const members = [{ memberId }];
  if (memberId)
    await life.call(
      'LeaveGroup',
      member.ask((groups) => groups.removeMembers({ ...member.toGroup, members })),
    );
};
