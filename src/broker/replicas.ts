import { createActor, type ActorRefFrom } from 'xstate';
import { wire } from '#generated/internal';
import type { Machines } from '../actors/machines.ts';
import type { ReplicaHost } from '../actors/replica/context.ts';
import { Partition, type Assignment } from '../actors/replica/partition.ts';
import type { ClusterImage, Topic, TopicChange } from '../metadata/image.ts';
import { isNewcomer, replicaCountOf, targetOf, type PartitionState } from '../model/cluster.ts';
import { eraOf } from '../model/eras.ts';
import type { Uuid } from '../model/ids.ts';
import { inSlices } from '../model/in-slices.ts';
import type { LogName } from '../model/log.ts';
import { minInSyncReplicas, type SettingTexts, type TopicSettings } from '../model/settings.ts';
import type { Feed } from '../peers/feed.ts';
import type { LogStore } from '../storage/log-store.ts';
import type { Checkpoints } from './checkpoints.ts';
import type { Repairs } from './repairs.ts';

export interface Replica {
  readonly actor: ActorRefFrom<Machines['replica']>;
  readonly partition: Partition;
  /** What it was last told. The image replaces these objects when they change. */
  state: PartitionState;
  settings: SettingTexts;
}

type Place = Required<TopicChange>;

interface Options {
  readonly host: ReplicaHost;
  readonly machine: Machines['replica'];
  readonly image: ClusterImage;
  readonly logs: LogStore;
  readonly checkpoints: Checkpoints;
  readonly repairs: Repairs;
  readonly settingsOf: (topic: Topic) => TopicSettings;
  readonly fail: (error: unknown) => void;
}

/** How many partitions are brought up to date before the event loop gets a turn. */
const SLICE_PARTITIONS = 200;

/**
 * The replica actors of this node, kept in step with the metadata. They are root actors in a map,
 * because xstate takes quadratic time over many children.
 */
export class Replicas {
  readonly #options: Options;
  readonly #byTopic = new Map<Uuid, Map<number, Replica>>();
  readonly #changedTopics = new Set<Uuid>();
  readonly #changedPartitions: Place[] = [];
  readonly #followers = new Map<Feed, Place>();
  #wantTick = new Set<Replica>();
  #ticking = new Set<Replica>();
  #work: Iterator<void> | undefined;
  #isHosting = false;

  constructor(options: Options) {
    this.#options = options;
    options.logs.onDamage = ({ name }) => {
      const replica = this.#byTopic.get(name.topicId)?.get(name.partition);
      if (replica) options.repairs.want(replica);
    };
  }

  start(): void {
    const { topicsById, deletedTopics } = this.#options.image;
    this.#isHosting = true;
    for (const id of [...topicsById.keys(), ...deletedTopics.keys()]) this.#changedTopics.add(id);
    this.#begin(this.#openAll());
  }

  /** The replica, up to date with the metadata even if the work in the background has not reached it. */
  get(topicId: Uuid, index: number): Replica | undefined {
    const { image, host } = this.#options;
    const topic = image.topicsById.get(topicId);
    const state = topic?.partitions[index];
    if (!this.#isHosting || !state) return undefined;
    const known = this.#byTopic.get(topicId)?.get(index);
    if (known?.state === state && known.settings === topic.settings) return known;
    const isReplica = state.replicas.includes(host.nodeId);
    if (!known || (isReplica && !this.#isStale(state, known.partition.joinedEpoch))) {
      return isReplica ? this.#assign(topic, index, known) : undefined;
    }
    this.#discard(known.partition.log.name);
    return this.get(topicId, index);
  }

  *all(): Iterable<Replica> {
    for (const replicas of this.#byTopic.values()) yield* replicas.values();
  }

  led(): Replica[] {
    return [...this.all()].filter(({ state }) => state.leader === this.#options.host.nodeId);
  }

  /** Most changes in a large cluster are to partitions of other nodes, and cost no more than a look. */
  update(changes: readonly TopicChange[]): void {
    if (!this.#isHosting) return;
    for (const { topicId, partition } of changes) {
      if (partition === undefined) this.#changedTopics.add(topicId);
      else if (this.#concerns(topicId, partition))
        this.#changedPartitions.push({ topicId, partition });
    }
    if (this.#work || !this.#hasChanges) return;
    this.#begin(this.#reconcile());
  }

  /** After a large change thousands of followers ask at once, and each may have a replica made. */
  admit(place: Place, follower: Feed): void {
    const { clock } = this.#options.host;
    if (this.#followers.set(follower, place).size > 1) return;
    clock.defer(() =>
      inSlices(clock, this.#followers, ([feed, { topicId, partition }]) => {
        this.#followers.delete(feed);
        this.get(topicId, partition)?.actor.send({ type: 'follow', feed });
      }),
    );
  }

  /** Those that ask while a long round of ticks is under way wait for the next. */
  tick(): void {
    const { host, repairs } = this.#options;
    repairs.tick();
    host.throttle.tick();
    if (this.#ticking.size > 0) return;
    this.#ticking = this.#wantTick;
    this.#wantTick = new Set();
    inSlices(host.clock, this.#ticking, (replica) => {
      this.#ticking.delete(replica);
      replica.actor.send({ type: 'tick' });
    });
  }

  /** A channel to that node has opened. */
  connected(nodeId: number): void {
    inSlices(this.#options.host.clock, this.all(), ({ actor, state }) => {
      if (state.leader === nodeId) actor.send({ type: 'connected' });
    });
  }

  close(): void {
    this.#isHosting = false;
    this.#options.repairs.close();
    for (const { actor } of this.all()) actor.send({ type: 'stop' });
  }

  get #hasChanges(): boolean {
    return this.#changedTopics.size > 0 || this.#changedPartitions.length > 0;
  }

  #concerns(topicId: Uuid, index: number): boolean {
    const { image, host } = this.#options;
    const state = image.topicsById.get(topicId)?.partitions[index];
    return !!state?.replicas.includes(host.nodeId) || !!this.#byTopic.get(topicId)?.has(index);
  }

  #begin(work: Iterator<void>): void {
    this.#work = work;
    this.#options.host.clock.defer(this.#workSlice);
  }

  readonly #workSlice = (): void => {
    for (let count = 0; count < SLICE_PARTITIONS && this.#work; count++) {
      if (!this.#isHosting || this.#work.next().done) this.#work = undefined;
    }
    if (this.#work) this.#options.host.clock.defer(this.#workSlice);
  };

  *#openAll(): Generator<void> {
    const { image, host, logs } = this.#options;
    // The image holds this node's registration, and so every move that ended while it was away.
    for (const { name, epochs } of Array.from(logs.all())) {
      const state = image.topicsById.get(name.topicId)?.partitions[name.partition];
      if (!state) continue;
      // Only a replica that runs hears of a move that ends from now on.
      if (state.replicas.includes(host.nodeId)) yield void this.get(name.topicId, name.partition);
      // A forced recovery may have lost the move that made this the only copy.
      else if (eraOf(epochs.at(-1)?.epoch ?? state.leaderEpoch) < eraOf(state.leaderEpoch))
        host.logger.warn('replica.stray', { partition: `${name.topic}/${name.partition}` });
      else yield this.#discard(name);
    }
    yield* this.#reconcile();
    // The metadata now holds this node's doubts, and each log that may have been lost is marked.
    logs.trustUnopened();
  }

  *#reconcile(): Generator<void> {
    const { image, logs } = this.#options;
    while (this.#hasChanges) {
      for (const { topicId, partition } of this.#changedPartitions.splice(0))
        yield void this.get(topicId, partition);
      const deleted = new Set<Uuid>();
      for (const id of this.#changedTopics) {
        this.#changedTopics.delete(id);
        if (image.deletedTopics.has(id)) deleted.add(id);
        const count = image.topicsById.get(id)?.partitions.length ?? 0;
        for (let index = 0; index < count; index++)
          if (this.#concerns(id, index)) yield void this.get(id, index);
      }
      // Only a committed record that names its id deletes a topic, never its absence from the image.
      for (const { name } of deleted.size > 0 ? Array.from(logs.all()) : []) {
        if (deleted.has(name.topicId)) yield this.#discard(name);
      }
    }
  }

  #assign(topic: Topic, index: number, known: Replica | undefined): Replica | undefined {
    const state = topic.partitions[index]!;
    const settings = this.#options.settingsOf(topic);
    const assignment = {
      state,
      minInSyncReplicas: minInSyncReplicas(settings, replicaCountOf(state)),
      minInSyncAfterMove: minInSyncReplicas(settings, targetOf(state).length),
      earlierProducerIds: topic.earlierProducerIds,
    };
    const replica = known ?? this.#create(topic, index, assignment);
    if (!replica) return undefined;
    replica.state = state;
    replica.settings = topic.settings;
    replica.partition.log.segmentLimits = {
      bytes: settings['segment.bytes'],
      ageMs: settings['segment.ms'],
    };
    replica.actor.send({ type: 'assigned', assignment });
    return replica;
  }

  #create(topic: Topic, index: number, assignment: Assignment): Replica | undefined {
    const { host, image, machine, logs, checkpoints, repairs, fail } = this.#options;
    const name = { topicId: topic.id, topic: topic.name, partition: index };
    const found = checkpoints.take(name);
    const checkpoint = found && wire.PartitionCheckpoint.decode(found.bytes);
    const isStale = this.#isStale(assignment.state, checkpoint?.joinedEpoch);
    if (isStale) this.#discard(name);
    // After a crash, the checkpoint of an earlier copy would pass for that of this one.
    if (checkpoints.awaitDeletion(name, () => this.update([name]))) return undefined;
    const log = logs.open(name);
    const stored = isStale ? undefined : found;
    const partition = new Partition(log, host.clock, stored, image.nextProducerId);
    partition.joinedEpoch =
      (isStale ? assignment.state.move!.joined[host.nodeId] : checkpoint?.joinedEpoch) ?? 0;
    const storedCommit = stored && { epoch: checkpoint!.epoch, endOffset: checkpoint!.offset };
    const startOver = () =>
      host.clock.defer(() => {
        if (this.get(topic.id, index) !== replica) return;
        this.#discard(name);
        this.get(topic.id, index);
      });
    const wantTick = () => void this.#wantTick.add(replica);
    const wantCheckpoint = () => checkpoints.want(partition);
    const saveCheckpoint = (bytes: Buffer) => checkpoints.replace(partition, bytes);
    const input = {
      host,
      partition,
      assignment,
      storedCommit,
      wantTick,
      wantCheckpoint,
      saveCheckpoint,
      startOver,
    };
    const actor = createActor(machine, { input, clock: host.clock });
    const replica: Replica = {
      actor,
      partition,
      state: assignment.state,
      settings: topic.settings,
    };
    actor.subscribe({ error: fail });
    actor.start();
    if (!this.#byTopic.has(topic.id)) this.#byTopic.set(topic.id, new Map());
    this.#byTopic.get(topic.id)!.set(index, replica);
    if (log.damage.length > 0) repairs.want(replica);
    return replica;
  }

  /**
   * Whether a copy is from before the move that added this node. While it was no replica, the others
   * may have dropped tombstones and markers that it never saw, so it must not be built on. It is kept
   * while no replica is trusted, since it may then be the last.
   */
  #isStale(state: PartitionState, joinedEpoch: number | undefined): boolean {
    const { nodeId } = this.#options.host;
    if (!isNewcomer(state, nodeId) || state.move!.joined[nodeId] === joinedEpoch) return false;
    return state.isr.length > state.doubted.length;
  }

  /** Stops the replica, if one runs, and deletes all that this node has of the partition. */
  #discard(name: LogName): void {
    const { logs, checkpoints, repairs } = this.#options;
    const log = logs.open(name);
    const replicas = this.#byTopic.get(name.topicId);
    const replica = replicas?.get(name.partition);
    if (replicas && replica) {
      replicas.delete(name.partition);
      if (replicas.size === 0) this.#byTopic.delete(name.topicId);
      replica.actor.send({ type: 'stop' });
      checkpoints.forget(replica.partition);
      repairs.forget(replica);
    }
    checkpoints.delete(name);
    logs.delete(log);
  }
}
