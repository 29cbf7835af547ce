import { createActor, type ActorRefFrom } from 'xstate';
import type { BrokerParts } from '../actors/broker.ts';
import type { Machines } from '../actors/machines.ts';
import { Ballot } from '../actors/quorum/ballot.ts';
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import type { TopicChange } from '../metadata/image.ts';
import { canLead, type BrokerState, type Endpoints } from '../model/cluster.ts';
import { failure } from '../model/errors.ts';
import { newUuid, NO_NODE, type Uuid } from '../model/ids.ts';
import { inSlices } from '../model/in-slices.ts';
import type { NodeSettings } from '../model/settings.ts';
import { Interval, Uptime } from '../model/uptime.ts';
import type { Channel } from '../peers/channel.ts';
import { Peers } from '../peers/peers.ts';
import type { Clock, Logger, Ports } from '../platform/ports.ts';
import type { DataFolder } from '../storage/data-folder.ts';
import type { Checkpoints } from './checkpoints.ts';
import { ControllerLink } from './controller-link.ts';
import { DataPlane } from './data-plane.ts';
import { dispatch, type Recipients } from './dispatch.ts';
import { Foreigners } from './foreigners.ts';
import type { Meters } from './meters.ts';
import { Retries } from './retries.ts';

export interface PartsOptions {
  readonly settings: NodeSettings;
  readonly ports: Ports;
  readonly endpoints: Endpoints;
  readonly machines: Machines;
  readonly folder: DataFolder;
  readonly metadata: MetadataLog;
  readonly checkpoints: Checkpoints;
  readonly meters: Meters;
  readonly onClusterChange: () => void;
  readonly onReady: () => void;
  readonly fail: (error: unknown) => void;
}

/** A node whose disk has not answered for this long lets itself be fenced. */
const DISK_STALL_MS = 10_000;

const behind = failure('TIMED_OUT', 'This node is behind with the metadata log.');

/**
 * Builds a node's connections, quorum member and controller, and joins them to its data plane.
 * The broker's chart says what they do when.
 */
export class Parts implements BrokerParts, Recipients {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly metadata: MetadataLog;
  readonly quorum: ActorRefFrom<Machines['quorum']>;
  readonly controller: ActorRefFrom<Machines['controller']>;
  readonly data: DataPlane;
  readonly #options: PartsOptions;
  readonly #nodeId: number;
  readonly #incarnation: Uuid;
  readonly #uptime: Uptime;
  readonly #peers: Peers;
  readonly #link: ControllerLink;
  readonly #retries = new Retries();
  readonly #foreigners: Foreigners;
  readonly #intervals: Record<'heartbeat' | 'rebalance', Interval>;
  #savingClusterId: Promise<void> | undefined;

  constructor(options: PartsOptions) {
    const { settings, ports, endpoints, machines, folder, metadata, checkpoints, fail } = options;
    const { clock, random, logger } = ports;
    const { image } = metadata;
    const nodeId = (this.#nodeId = settings['node.id']);
    const uptime = (this.#uptime = new Uptime(clock.monotonicMs()));
    const retries = this.#retries;
    this.#options = options;
    this.clock = clock;
    this.logger = logger;
    this.metadata = metadata;
    this.#incarnation = newUuid(random);
    this.#foreigners = new Foreigners(settings);
    this.#intervals = {
      heartbeat: new Interval(uptime, settings['broker.heartbeat.interval.ms']),
      rebalance: new Interval(uptime, settings['leader.imbalance.check.interval.seconds'] * 1000),
    };

    const peers = (this.#peers = new Peers({
      clock,
      random,
      logger,
      uptime,
      network: ports.network,
      sessionTimeoutMs: settings['broker.session.timeout.ms'],
      identity: {
        nodeId,
        diskId: folder.voterDiskId,
        incarnation: this.#incarnation,
        get foundingId() {
          return metadata.foundingId;
        },
        get clusterId() {
          return folder.clusterId || image.clusterId || settings['cluster.id'];
        },
      },
      onOpen: (channel) => this.#connected(channel),
      onEnvelope: (from, envelope) => dispatch(this, from, envelope),
      onForeign: (id, clusterId) => {
        const error = this.#foreigners.meet(id, clusterId, peers);
        if (error) fail(error);
      },
      onFailure: fail,
    }));

    const member = { id: nodeId, diskId: folder.voterDiskId };
    const node = { clock, random, logger, member, settings, uptime, peers, metadata };
    const contact = { uptimeMs: 0, monotonicMs: clock.monotonicMs() };
    const configured = settings['controller.quorum.voters'];
    const controller = (this.controller = createActor(machines.controller, {
      clock,
      input: { ...node, transferLeadership: (to) => this.quorum.send({ type: 'transfer', to }) },
    }));
    const quorum = (this.quorum = createActor(machines.quorum, {
      clock,
      input: {
        ...node,
        founders: configured.length > 0 ? configured : [{ id: nodeId, address: endpoints.peer }],
        contact,
        ballot: new Ballot(folder, fail),
        activateController: (leadership) => controller.send({ type: 'activate', leadership }),
        deactivateController: () => controller.send({ type: 'deactivate' }),
      },
    }));
    this.#link = new ControllerLink({
      nodeId,
      quorum,
      controller,
      metadata,
      peers,
      retries,
      clock,
    });

    this.data = new DataPlane({
      ...node,
      machines,
      folder,
      checkpoints,
      contact,
      retries,
      fail,
      meters: options.meters,
      controller: this.#link,
      isRegistered: () => this.registration !== undefined,
    });
  }

  get registration(): BrokerState | undefined {
    const broker = this.metadata.image.brokers.get(this.#nodeId);
    return broker?.incarnation === this.#incarnation ? broker : undefined;
  }

  get hasController(): boolean {
    return this.#link.controllerId !== NO_NODE;
  }

  get quorumNeedsHandOver(): boolean {
    return this.quorum.getSnapshot().matches({ leader: 'transferring' });
  }

  get partitionsNeedHandOver(): boolean {
    return this.data.replicas.led().some(({ actor }) => {
      const snapshot = actor.getSnapshot();
      const isDraining = snapshot.matches({ leader: { handingOver: 'draining' } });
      const isResigning = snapshot.matches({ leader: { handingOver: 'resigning' } });
      return isDraining || (isResigning && snapshot.context.lead?.inSync.hasSuccessor);
    });
  }

  get hasPendingWrites(): boolean {
    return this.data.operations.intake.pendingBytes > 0;
  }

  open(): void {
    const { fail } = this.#options;
    let controllerId = NO_NODE;
    this.metadata.onChange = (changes) => this.#metadataChanged(changes);
    this.metadata.onFounding = () => this.#peers.greetAgain();
    this.controller.subscribe({ error: fail });
    this.quorum.subscribe({
      error: fail,
      next: ({ context }) => {
        if (context.leaderId === controllerId) return;
        controllerId = context.leaderId;
        this.#clusterChanged();
      },
    });
    this.controller.start();
    this.quorum.start();
    this.#peers.start();
    this.quorum.send({ type: 'start' });
  }

  tick(): void {
    const nowMs = this.clock.monotonicMs();
    this.#uptime.tick(nowMs);
    this.#peers.tick();
    this.quorum.send({ type: 'tick' });
    this.controller.send({ type: 'tick' });
    this.data.tick();
    this.metadata.expire(nowMs, behind);
    this.#retries.run();
  }

  heartbeat({ stopping, onlyIfDue }: { stopping: boolean; onlyIfDue: boolean }): void {
    const { folder, settings, endpoints } = this.#options;
    if ((onlyIfDue && !this.#intervals.heartbeat.isDue()) || folder.stalledMs > DISK_STALL_MS)
      return;
    this.#link.heartbeat({
      diskId: folder.diskId,
      voterDiskId: folder.voterDiskId,
      isInDoubt: folder.logs.isInDoubt,
      isFull: folder.logs.isFull,
      incarnation: this.#incarnation,
      rack: settings['broker.rack'],
      isControllerOnly: !settings['process.roles'].includes('broker'),
      isBrokerOnly: !settings['process.roles'].includes('controller'),
      peerAddress: endpoints.peer,
      grpcAddress: endpoints.grpc,
      kafkaAddress: endpoints.kafka,
      kafkaListeners: endpoints.kafkaListeners ?? {},
      stopping,
    });
  }

  hostReplicas(): void {
    this.data.replicas.start();
  }

  announceReady(): void {
    this.#options.onReady();
  }

  restorePreferredLeadersIfDue(): void {
    if (!this.#options.settings['auto.leader.rebalance.enable']) return;
    if (!this.#intervals.rebalance.isDue()) return;
    const { image } = this.metadata;
    inSlices(this.clock, this.data.replicas.led(), ({ actor, state }) => {
      const preferred = state.replicas[0]!;
      if (preferred === this.#nodeId || this.#peers.isLost(preferred, 'data')) return;
      if (canLead(image, state, preferred)) actor.send({ type: 'handOver' });
    });
  }

  handOverPartitions(): void {
    for (const { actor } of this.data.replicas.led()) actor.send({ type: 'handOver' });
  }

  handOverQuorum(): void {
    this.quorum.send({ type: 'transfer' });
  }

  refuseWrites(): void {
    this.data.operations.intake.close();
  }

  async close(): Promise<void> {
    const closingData = this.data.close();
    this.quorum.send({ type: 'stop' });
    this.#retries.close();
    this.metadata.expire(Infinity, failure('UNAVAILABLE', `Node ${this.#nodeId} is stopping.`));
    this.#peers.close();
    try {
      await Promise.all([this.metadata.close(), this.#savingClusterId, closingData]);
    } finally {
      await this.#options.folder.close();
    }
  }

  #metadataChanged(changes: readonly TopicChange[]): void {
    const { folder, fail } = this.#options;
    const { clusterId, brokers } = this.metadata.image;
    if (!folder.clusterId) this.#savingClusterId ??= folder.setClusterId(clusterId).catch(fail);
    this.data.topicsChanged(changes);
    this.#peers.want(
      'data',
      Array.from(brokers.values(), ({ id, endpoints }) => ({ id, address: endpoints.peer })),
    );
    this.#clusterChanged();
  }

  #clusterChanged(): void {
    this.#options.onClusterChange();
    this.clock.defer(() => this.#retries.run());
  }

  #connected(channel: Channel): void {
    this.#foreigners.forget(channel.nodeId);
    if (channel.lane === 'control') return this.quorum.send({ type: 'connected', from: channel });
    this.data.replicas.connected(channel.nodeId);
    this.#retries.run();
  }
}
