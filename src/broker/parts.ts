import { createActor, type ActorRefFrom } from 'xstate';
import type { BrokerParts } from '../actors/broker.ts';
import type { Machines } from '../actors/machines.ts';
import { Ballot } from '../actors/quorum/ballot.ts';
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import { isTrusted, type BrokerState, type Endpoints } from '../model/cluster.ts';
import { failure } from '../model/errors.ts';
import { newUuid, NO_NODE, type Uuid } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import { Interval, Uptime } from '../model/uptime.ts';
import type { Channel } from '../peers/channel.ts';
import { Peers } from '../peers/peers.ts';
import type { Clock, Logger, Ports } from '../platform/ports.ts';
import type { DataFolder } from '../storage/data-folder.ts';
import type { Checkpoints } from './checkpoints.ts';
import { Cleaner } from './cleaner.ts';
import { ControllerLink } from './controller-link.ts';
import { Coordinators } from './coordinators.ts';
import { dispatch, type Recipients } from './dispatch.ts';
import { Foreigners } from './foreigners.ts';
import { serveGroups } from './group-operations.ts';
import { serveHeldReplicas } from './held-replicas.ts';
import { LocalPartitions, type PartitionServer } from './local-partitions.ts';
import { NodeCalls } from './node-calls.ts';
import { BrokerOperations } from './operations.ts';
import { Repairs } from './repairs.ts';
import { replicaHost } from './replica-host.ts';
import { Replicas } from './replicas.ts';
import { Retainer } from './retainer.ts';
import { Retries } from './retries.ts';
import { Router } from './router.ts';
import { serveTransactions } from './transaction-service.ts';
import type { UpkeepOptions } from './upkeep.ts';

export interface PartsOptions {
  readonly settings: NodeSettings;
  readonly ports: Ports;
  readonly endpoints: Endpoints;
  readonly machines: Machines;
  readonly folder: DataFolder;
  readonly metadata: MetadataLog;
  readonly checkpoints: Checkpoints;
  readonly onClusterChange: () => void;
  readonly onReady: () => void;
  readonly fail: (error: unknown) => void;
}

const CHECKPOINT_INTERVAL_MS = 2000;

/** A node whose disk has not answered for this long lets itself be fenced. */
const DISK_STALL_MS = 10_000;

const behind = failure('TIMED_OUT', 'This node is behind with the metadata log.');

/** Builds the parts of a node and joins them up. The broker's chart says what they do when. */
export class Parts implements BrokerParts, Recipients {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly metadata: MetadataLog;
  readonly quorum: ActorRefFrom<Machines['quorum']>;
  readonly controller: ActorRefFrom<Machines['controller']>;
  readonly replicas: Replicas;
  readonly local: PartitionServer;
  readonly calls: NodeCalls;
  readonly operations: BrokerOperations;
  readonly #options: PartsOptions;
  readonly #nodeId: number;
  readonly #incarnation: Uuid;
  readonly #uptime: Uptime;
  readonly #peers: Peers;
  readonly #link: ControllerLink;
  readonly #router: Router;
  readonly #coordinators: Coordinators;
  readonly #retainer: Retainer;
  readonly #cleaner: Cleaner;
  readonly #retries = new Retries();
  readonly #foreigners: Foreigners;
  readonly #intervals: Record<'heartbeat' | 'checkpoint' | 'rebalance', Interval>;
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
      checkpoint: new Interval(uptime, CHECKPOINT_INTERVAL_MS),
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

    const calls = (this.calls = new NodeCalls({ nodeId, image, peers, clock }));
    const coordinators = (this.#coordinators = new Coordinators({
      node: { clock, random, logger, settings, uptime, fail, cluster: image },
      machine: machines.coordinator,
      calls,
      controller: this.#link,
      retries,
    }));
    const repairs = new Repairs({ ...node, calls, fail, replicas: () => this.replicas });
    this.replicas = new Replicas({
      host: replicaHost({
        ...node,
        image,
        contact,
        fail,
        repairs,
        coordinators,
        logs: folder.logs,
        link: this.#link,
      }),
      machine: machines.replica,
      repairs,
      image,
      logs: folder.logs,
      checkpoints,
      settingsOf: (topic) => this.operations.settingsOf(topic),
      fail,
    });
    const local = new LocalPartitions(nodeId, this.replicas, clock);
    const { transactions, gate } = serveTransactions({
      ...node,
      image,
      calls,
      coordinators,
      retries,
      local,
      replicas: this.replicas,
      machine: machines.transaction,
      operations: () => this.operations,
    });
    this.local = gate;
    this.#router = new Router({ nodeId, image, local: gate, peers, retries, clock });
    const { admit } = gate;
    const groups = serveGroups({ coordinators, settings, random, machine: machines.group, admit });
    this.operations = new BrokerOperations({
      groups,
      metadataLog: metadata.log,
      transactions,
      gate,
      settings,
      image,
      local,
      router: this.#router,
      controller: this.#link,
      coordinators,
      calls,
      clock,
      isRegistered: () => this.registration !== undefined,
    });

    const upkeep: UpkeepOptions = {
      ...node,
      image,
      folder,
      calls,
      coordinators,
      fail,
      replicas: this.replicas,
      controller: this.#link,
      settingsOf: (topic) => this.operations.settingsOf(topic),
    };
    this.#retainer = new Retainer(upkeep);
    this.#cleaner = new Cleaner(upkeep);
    serveHeldReplicas(upkeep);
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
    return this.replicas.led().some(({ actor }) => {
      const snapshot = actor.getSnapshot();
      const isDraining = snapshot.matches({ leader: { handingOver: 'draining' } });
      const isResigning = snapshot.matches({ leader: { handingOver: 'resigning' } });
      return isDraining || (isResigning && snapshot.context.lead?.inSync.hasSuccessor);
    });
  }

  get hasPendingWrites(): boolean {
    return !this.operations.intake.isEmpty;
  }

  open(): void {
    const { fail } = this.#options;
    let controllerId = NO_NODE;
    this.metadata.onChange = (topicIds) => this.#metadataChanged(topicIds);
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
    this.replicas.tick();
    this.#coordinators.tick();
    this.#retainer.tick();
    this.#cleaner.tick();
    this.metadata.expire(nowMs, behind);
    this.#retries.run();
    if (this.#intervals.checkpoint.isDue()) this.#checkpoint().catch(this.#options.fail);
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
      peerAddress: endpoints.peer,
      grpcAddress: endpoints.grpc,
      kafkaAddress: endpoints.kafka,
      stopping,
    });
  }

  hostReplicas(): void {
    this.replicas.start();
  }

  announceReady(): void {
    this.#options.onReady();
  }

  restorePreferredLeadersIfDue(): void {
    if (!this.#options.settings['auto.leader.rebalance.enable']) return;
    if (!this.#intervals.rebalance.isDue()) return;
    for (const { actor, state } of this.replicas.led()) {
      const preferred = state.replicas[0]!;
      const canLead = isTrusted(state, preferred) && this.metadata.image.isLive(preferred);
      if (preferred === this.#nodeId || !canLead || this.#peers.isLost(preferred, 'data')) continue;
      actor.send({ type: 'handOver' });
    }
  }

  handOverPartitions(): void {
    for (const { actor } of this.replicas.led()) actor.send({ type: 'handOver' });
  }

  handOverQuorum(): void {
    this.quorum.send({ type: 'transfer' });
  }

  refuseWrites(): void {
    this.operations.intake.close();
  }

  async close(): Promise<void> {
    this.refuseWrites();
    this.replicas.close();
    this.quorum.send({ type: 'stop' });
    this.#retries.close();
    this.metadata.expire(Infinity, failure('UNAVAILABLE', `Node ${this.#nodeId} is stopping.`));
    this.#peers.close();
    try {
      await Promise.all([
        this.metadata.close(),
        this.#savingClusterId,
        this.#cleaner.close(),
        this.#checkpoint(),
      ]);
      // The first may have joined an older write.
      await this.#checkpoint();
    } finally {
      await this.#options.folder.close();
    }
  }

  #checkpoint(): Promise<void> {
    const { checkpoints, settings } = this.#options;
    return checkpoints.write(settings['producer.id.expiration.ms']);
  }

  #metadataChanged(changed: Iterable<Uuid>): void {
    const { folder, fail } = this.#options;
    const { clusterId, brokers, deletedTopics } = this.metadata.image;
    const topicIds = [...changed];
    if (!folder.clusterId) this.#savingClusterId ??= folder.setClusterId(clusterId).catch(fail);
    for (const id of topicIds) if (deletedTopics.has(id)) this.#router.forget(id);
    this.replicas.update(topicIds);
    this.#coordinators.topicsChanged(topicIds);
    this.#retainer.topicsChanged(topicIds);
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
    this.replicas.connected(channel.nodeId);
    this.#retries.run();
  }
}
