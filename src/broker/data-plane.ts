import { NodeGatekeeper } from '../access/node-gatekeeper.ts';
import type { Machines } from '../actors/machines.ts';
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import { ActorWatches } from '../actors/watches.ts';
import type { TopicChange } from '../metadata/image.ts';
import type { TopicState } from '../model/cluster.ts';
import type { NodeSettings } from '../model/settings.ts';
import { Interval, type Uptime } from '../model/uptime.ts';
import type { Peers } from '../peers/peers.ts';
import type { Ports } from '../platform/ports.ts';
import type { Member } from '../raft/majority.ts';
import type { DataFolder } from '../storage/data-folder.ts';
import { accessOperations } from './access-operations.ts';
import type { Checkpoints } from './checkpoints.ts';
import { Cleaner } from './cleaner.ts';
import type { ControllerLink } from './controller-link.ts';
import { Coordinators } from './coordinators.ts';
import { serveGroups } from './group-operations.ts';
import { serveHeldReplicas } from './held-replicas.ts';
import { Inspector } from './inspector.ts';
import { LocalPartitions, type PartitionServer } from './local-partitions.ts';
import type { Meters } from './meters.ts';
import { NodeCalls } from './node-calls.ts';
import { BrokerOperations } from './operations.ts';
import { OrphanSweeper } from './orphan-sweeper.ts';
import { Placement } from './placement-operations.ts';
import { Repairs } from './repairs.ts';
import { replicaHost } from './replica-host.ts';
import { Replicas } from './replicas.ts';
import { Retainer } from './retainer.ts';
import type { Retries } from './retries.ts';
import { Router } from './router.ts';
import { serveTransactions } from './transaction-service.ts';
import { serveVitals } from './vitals.ts';

interface Options extends Pick<Ports, 'clock' | 'random' | 'logger'> {
  readonly settings: NodeSettings;
  readonly machines: Machines;
  readonly member: Member;
  readonly uptime: Uptime;
  readonly folder: DataFolder;
  readonly checkpoints: Checkpoints;
  readonly metadata: MetadataLog;
  readonly peers: Peers;
  readonly controller: ControllerLink;
  /** When the node last heard a controller. */
  readonly contact: { readonly monotonicMs: number };
  readonly retries: Retries;
  readonly meters: Meters;
  readonly isRegistered: () => boolean;
  readonly fail: (error: unknown) => void;
}

const CHECKPOINT_INTERVAL_MS = 2000;

/** Builds and runs all that holds or serves records: replicas, coordinators, routes and upkeep. */
export class DataPlane {
  readonly replicas: Replicas;
  /** This node's replicas, behind the gate that checks transactional writes. */
  readonly local: PartitionServer;
  readonly calls: NodeCalls;
  readonly operations: BrokerOperations;
  readonly gatekeeper: NodeGatekeeper;
  readonly inspector: Inspector;
  readonly #options: Options;
  readonly #watches: ActorWatches;
  readonly #router: Router;
  readonly #coordinators: Coordinators;
  readonly #retainer: Retainer;
  readonly #cleaner: Cleaner;
  readonly #orphans: OrphanSweeper;
  readonly #checkpointInterval: Interval;

  constructor(options: Options) {
    const { settings, machines, metadata, folder, controller, clock } = options;
    const { image } = metadata;
    const nodeId = settings['node.id'];
    const settingsOf = (topic: TopicState) => this.operations.settingsOf(topic);
    const calls = new NodeCalls({ ...options, nodeId, image });
    const watches = (this.#watches = new ActorWatches(clock));
    const gatekeeper = new NodeGatekeeper({ ...options, image, operations: () => this.operations });
    const coordinators = new Coordinators({
      ...options,
      node: { ...options, cluster: image, watches, gatekeeper },
      machine: machines.coordinator,
      calls,
    });
    const node = { ...options, nodeId, image, logs: folder.logs, calls, coordinators, settingsOf };

    const repairs = new Repairs({ ...node, replicas: () => this.replicas });
    const host = replicaHost({ ...node, repairs, link: controller });
    const replicas = new Replicas({ ...node, host, repairs, machine: machines.replica });
    const local = new LocalPartitions(nodeId, replicas, clock);
    const { transactions, gate } = serveTransactions({
      ...node,
      local,
      replicas,
      machine: machines.transaction,
      operations: () => this.operations,
    });
    const groups = serveGroups({ ...node, machine: machines.group, admit: gate.admit });
    const router = new Router({ ...node, local: gate });
    const served = { groups, transactions, gate, local, router, metadataLog: metadata.log };
    const placement = new Placement({ ...node, replicas, repairs });
    serveHeldReplicas({ ...node, replicas });

    this.replicas = replicas;
    this.local = gate;
    this.calls = calls;
    this.inspector = new Inspector({ ...node, replicas, watches });
    const inspection = this.inspector.operations;
    const access = accessOperations({ ...node, meter: gatekeeper.meter });
    this.operations = new BrokerOperations({ ...node, ...served, placement, inspection, access });
    this.gatekeeper = gatekeeper;
    serveVitals({ ...node, replicas }, options.meters, this.operations.intake);
    this.#options = options;
    this.#router = router;
    this.#coordinators = coordinators;
    this.#retainer = new Retainer({ ...node, replicas });
    this.#cleaner = new Cleaner({ ...node, replicas, checkpoint: () => this.#checkpoint() });
    this.#orphans = new OrphanSweeper({ ...node, replicas, transactions });
    this.#checkpointInterval = new Interval(options.uptime, CHECKPOINT_INTERVAL_MS);
  }

  tick(): void {
    this.#options.meters.tick();
    this.gatekeeper.tick();
    this.replicas.tick();
    this.#coordinators.tick();
    this.#retainer.tick();
    this.#cleaner.tick();
    this.#orphans.tick();
    this.#watches.tick();
    if (this.#checkpointInterval.isDue()) this.#checkpoint().catch(this.#options.fail);
  }

  topicsChanged(changes: readonly TopicChange[]): void {
    const topicIds = [...new Set(changes.map(({ topicId }) => topicId))];
    const { deletedTopics } = this.#options.metadata.image;
    for (const id of topicIds) if (deletedTopics.has(id)) this.#router.forget(id);
    this.replicas.update(changes);
    this.#coordinators.topicsChanged(topicIds);
    this.#retainer.topicsChanged(topicIds);
  }

  /** Stops the replicas at once. It resolves when nothing more will be written. */
  async close(): Promise<void> {
    this.operations.intake.close();
    this.replicas.close();
    await Promise.all([this.#cleaner.close(), this.#checkpoint()]);
    // The first may have joined an older write.
    await this.#checkpoint({ isLast: true });
  }

  #checkpoint({ isLast = false } = {}): Promise<void> {
    const { checkpoints, settings } = this.#options;
    return checkpoints.write({ maxProducerIdleMs: settings['producer.id.expiration.ms'], isLast });
  }
}
