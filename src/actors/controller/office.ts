import type { wire } from '#generated/internal';
import type { Cluster } from '../../metadata/broker-rules.ts';
import type { ClusterImage } from '../../metadata/image.ts';
import { Liveness } from '../../metadata/liveness.ts';
import { encodeRecords, type NewRecord } from '../../metadata/records.ts';
import { Spreading } from '../../metadata/spreading.ts';
import { endOffsetOf } from '../../model/batch-header.ts';
import type { BrokerState } from '../../model/cluster.ts';
import type { NodeSettings } from '../../model/settings.ts';
import type { Uptime } from '../../model/uptime.ts';
import type { Peers } from '../../peers/peers.ts';
import type { Ports } from '../../platform/ports.ts';
import { isSameMember, sessionOf, type Member } from '../../raft/majority.ts';
import type { Membership } from '../../raft/membership.ts';
import type { Leadership } from '../../replication/leadership.ts';
import { CoordinatorRuntime, type LedLog } from '../coordinator-runtime.ts';
import type { MetadataLog } from '../quorum/metadata-log.ts';

export interface ControllerInput extends Pick<Ports, 'clock' | 'random' | 'logger'> {
  readonly member: Member;
  readonly settings: NodeSettings;
  readonly uptime: Uptime;
  readonly peers: Peers;
  readonly metadata: MetadataLog;
  /** Asks the quorum to hand over to that voter, or to any. */
  readonly transferLeadership: (to?: number) => void;
}

/** All that a controller holds for one term of office. */
export class Office implements Cluster, Membership {
  readonly leadership: Leadership;
  readonly settings: NodeSettings;
  /** Reaches to the end of the log, committed or not. */
  readonly image: ClusterImage;
  readonly liveness = new Liveness();
  readonly runtime: CoordinatorRuntime<NewRecord>;
  readonly spreading: Spreading;
  readonly #node: ControllerInput;

  constructor(node: ControllerInput, leadership: Leadership) {
    const { metadata, settings, clock, uptime, peers } = node;
    this.#node = node;
    this.leadership = leadership;
    this.settings = settings;
    this.image = metadata.image.clone();
    this.spreading = new Spreading(this.image, this.liveness, uptime, settings);
    const log: LedLog = {
      get endOffset() {
        return leadership.log.endOffset;
      },
      refusal: undefined,
      append: (batch) => {
        leadership.append(batch);
        for (const record of metadata.track(batch)) this.#replay(record);
        this.image.offset = endOffsetOf(batch);
      },
      whenCommitted: leadership.whenCommitted.bind(leadership),
      whenCertain: leadership.whenCertain.bind(leadership),
    };
    this.runtime = new CoordinatorRuntime(log, (records) => encodeRecords(records, clock.now()));
    // The wait for a silent broker overlaps the election, instead of starting after it.
    for (const id of this.image.brokers.keys()) {
      this.liveness.begin(id, uptime.nowMs - peers.silentMs(id, 'control'));
    }
  }

  get voters() {
    return this.image.voters;
  }

  get brokers() {
    return this.image.brokers;
  }

  get hasUncommittedChange(): boolean {
    return this.#node.metadata.hasUncommittedVoters;
  }

  get liveBrokers(): BrokerState[] {
    return [...this.image.brokers.values()].filter(({ fenced }) => !fenced);
  }

  isCaughtUp(member: Member): boolean {
    if (isSameMember(member, this.#node.member)) return true;
    const session = sessionOf(member, this.leadership);
    return (
      !!session?.isOpen &&
      session.syncedOffset >= this.leadership.highWatermark &&
      !this.#node.peers.isLost(member.id, 'control')
    );
  }

  describeQuorum(): wire.QuorumState.$Properties {
    const { member: self, peers } = this.#node;
    const { epoch, highWatermark, log, followers } = this.leadership;
    const describe = (member: Member) => {
      const { id, diskId } = member;
      if (isSameMember(member, self))
        return { id, diskId, endOffset: log.syncedOffset, silentMs: 0 };
      const endOffset = sessionOf(member, this.leadership)?.syncedOffset ?? -1;
      return {
        id,
        diskId,
        endOffset,
        silentMs: endOffset < 0 ? -1 : peers.silentMs(id, 'control'),
      };
    };
    const observers = Array.from(followers.values(), ({ nodeId, diskId }) => ({
      id: nodeId,
      diskId,
    }))
      .filter((member) => !this.voters.some((voter) => isSameMember(voter, member)))
      .sort((a, b) => a.id - b.id);
    return {
      leaderId: self.id,
      epoch,
      highWatermark,
      voters: this.voters.map(describe),
      observers: observers.map(describe),
    };
  }

  #replay(record: wire.MetadataRecord): void {
    const { logger } = this.#node;
    const { partition: next, voters } = record;
    const topic = next ? this.image.topicsById.get(next.topicId) : undefined;
    const last = next && topic?.partitions[next.partition];
    if (last) {
      const fields = {
        topic: topic?.name,
        partition: next.partition,
        leader: next.leader,
        isr: next.isr,
      };
      if (next.lostDiskId && !last.lostDiskId) logger.warn('partition.last-copy-lost', fields);
      if (String(next.move?.to) !== String(last.move?.to)) {
        const event = !next.move ? 'move.ended' : last.move ? 'move.redirected' : 'move.began';
        logger.info(event, { ...fields, replicas: next.move?.to ?? next.replicas });
      }
      if (next.leader !== last.leader) logger.debug('partition.leader-changed', fields);
      if (next.isr.some((id) => !last.isr.includes(id))) logger.debug('partition.isr-grew', fields);
      if (last.isr.some((id) => !next.isr.includes(id)))
        logger.debug('partition.isr-shrank', fields);
    }
    if (voters) logger.info('quorum.voters-changed', { voters: voters.voters.map(({ id }) => id) });
    if (record.unregistered !== null)
      logger.info('broker.removed', { broker: record.unregistered });
    this.image.apply(record);
  }
}
