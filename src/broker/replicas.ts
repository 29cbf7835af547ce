import { createActor, type ActorRefFrom } from 'xstate';
import { wire } from '#generated/internal';
import type { Machines } from '../actors/machines.ts';
import type { ReplicaHost } from '../actors/replica/context.ts';
import { Partition, type Assignment } from '../actors/replica/partition.ts';
import type { ClusterImage, Topic } from '../metadata/image.ts';
import type { PartitionState } from '../model/cluster.ts';
import type { Uuid } from '../model/ids.ts';
import { inSlices } from '../model/in-slices.ts';
import { minInSyncReplicas, type SettingTexts, type TopicSettings } from '../model/settings.ts';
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
    return state.replicas.includes(host.nodeId) ? this.#assign(topic, index, known) : undefined;
  }

  *all(): Iterable<Replica> {
    for (const replicas of this.#byTopic.values()) yield* replicas.values();
  }

  led(): Replica[] {
    return [...this.all()].filter(({ state }) => state.leader === this.#options.host.nodeId);
  }

  update(topicIds: Iterable<Uuid>): void {
    if (!this.#isHosting) return;
    for (const id of topicIds) this.#changedTopics.add(id);
    if (this.#work || this.#changedTopics.size === 0) return;
    this.#begin(this.#reconcile());
  }

  /** Those that ask while a long round of ticks is under way wait for the next. */
  tick(): void {
    const { host, repairs } = this.#options;
    repairs.tick();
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
    yield* this.#reconcile();
    // The metadata now holds this node's doubts, and each log that may have been lost is marked.
    this.#options.logs.trustUnopened();
  }

  *#reconcile(): Generator<void> {
    const { image, logs, checkpoints } = this.#options;
    while (this.#changedTopics.size > 0) {
      const deleted = new Set<Uuid>();
      for (const id of this.#changedTopics) {
        this.#changedTopics.delete(id);
        if (image.deletedTopics.has(id)) deleted.add(id);
        const count = image.topicsById.get(id)?.partitions.length ?? 0;
        for (let index = 0; index < count; index++) yield void this.get(id, index);
      }
      // Only a committed record that names its id deletes a topic, never its absence from the image.
      for (const log of deleted.size > 0 ? Array.from(logs.all()) : []) {
        if (!deleted.has(log.name.topicId)) continue;
        this.#retire(log.name.topicId, log.name.partition);
        checkpoints.delete(log.name);
        yield logs.delete(log);
      }
    }
  }

  #assign(topic: Topic, index: number, known: Replica | undefined): Replica {
    const state = topic.partitions[index]!;
    const settings = this.#options.settingsOf(topic);
    const assignment = {
      state,
      minInSyncReplicas: minInSyncReplicas(settings, state.replicas.length),
      earlierProducerIds: topic.earlierProducerIds,
    };
    const replica = known ?? this.#create(topic, index, assignment);
    replica.state = state;
    replica.settings = topic.settings;
    replica.partition.log.segmentLimits = {
      bytes: settings['segment.bytes'],
      ageMs: settings['segment.ms'],
    };
    replica.actor.send({ type: 'assigned', assignment });
    return replica;
  }

  #create(topic: Topic, index: number, assignment: Assignment): Replica {
    const { host, image, machine, logs, checkpoints, repairs, fail } = this.#options;
    const log = logs.open({ topicId: topic.id, topic: topic.name, partition: index });
    const stored = checkpoints.take(log.name);
    const partition = new Partition(log, host.clock, stored, image.nextProducerId);
    const checkpoint = stored && wire.PartitionCheckpoint.decode(stored.bytes);
    const storedCommit = checkpoint && { epoch: checkpoint.epoch, endOffset: checkpoint.offset };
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

  #retire(topicId: Uuid, index: number): void {
    const replicas = this.#byTopic.get(topicId);
    const replica = replicas?.get(index);
    if (!replicas || !replica) return;
    replica.actor.send({ type: 'stop' });
    this.#options.checkpoints.forget(replica.partition);
    this.#options.repairs.forget(replica);
    replicas.delete(index);
    if (replicas.size === 0) this.#byTopic.delete(topicId);
  }
}
