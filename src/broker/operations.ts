import type { wire } from '#generated/internal';
import { withoutCredentials } from '../access/redaction.ts';
import type { ClusterImage } from '../metadata/image.ts';
import { unknownTopic } from '../metadata/topic-rules.ts';
import type { AccessOperations } from '../model/access-operations.ts';
import type { TopicState } from '../model/cluster.ts';
import { failure, KeelsonError, success, type Reply, type Result } from '../model/errors.ts';
import type { GroupOperations } from '../model/group-operations.ts';
import { checkTopicName, type Uuid } from '../model/ids.ts';
import type { InspectionOperations } from '../model/inspection-operations.ts';
import { checkNotInternal, type InternalTopic } from '../model/internal-topics.ts';
import type { Log } from '../model/log.ts';
import type * as op from '../model/operations.ts';
import type { PlacementOperations } from '../model/placement-operations.ts';
import {
  topicSettings,
  type NodeSettings,
  type SettingTexts,
  type TopicSettings,
} from '../model/settings.ts';
import type { TransactionOperations } from '../model/transaction-operations.ts';
import { checkTakesWrites } from '../model/writable.ts';
import type { Clock } from '../platform/ports.ts';
import type { ControllerLink } from './controller-link.ts';
import type { Coordinators } from './coordinators.ts';
import { askHeldReplicas } from './held-replicas.ts';
import { Intake } from './intake.ts';
import type { LocalPartitions, PartitionServer } from './local-partitions.ts';
import type { Meters } from './meters.ts';
import type { NodeCalls } from './node-calls.ts';
import { ProducerIds } from './producer-ids.ts';
import { missingPartition } from './router.ts';
import { askVitals } from './vitals.ts';

interface Options {
  readonly settings: NodeSettings;
  readonly image: ClusterImage;
  readonly metadataLog: Log;
  readonly local: LocalPartitions;
  /** Stands before `local`. */
  readonly gate: PartitionServer;
  readonly router: PartitionServer;
  readonly controller: ControllerLink;
  readonly coordinators: Coordinators;
  readonly calls: NodeCalls;
  readonly access: AccessOperations;
  readonly groups: GroupOperations;
  readonly transactions: TransactionOperations;
  readonly placement: PlacementOperations;
  readonly inspection: InspectionOperations;
  readonly meters: Meters;
  readonly clock: Clock;
  /** Until then the image may be as old as the node's last run. */
  readonly isRegistered: () => boolean;
}

const repeatable = { repeatable: true };

const withoutValue = <Value>(result: Result<Value>): Result<void> =>
  result.ok ? success(undefined) : result;

/** What changes nothing has surely failed, however it ended. */
const asRead = <Value>(result: Result<Value>): Result<Value> =>
  result.ok ? result : { ...result, outcome: 'failed' };

const assignmentsOf = (lists: op.CreateTopic['assignments']) =>
  lists?.map((replicas) => ({ replicas: [...replicas] }));

/** Where every protocol's calls enter the node. */
export class BrokerOperations implements op.Operations {
  readonly settings: NodeSettings;
  readonly cluster: ClusterImage;
  readonly access: AccessOperations;
  readonly groups: GroupOperations;
  readonly transactions: TransactionOperations;
  readonly placement: PlacementOperations;
  readonly inspection: InspectionOperations;
  readonly intake: Intake;
  readonly #options: Options;
  readonly #topicSettings = new WeakMap<SettingTexts, TopicSettings>();
  readonly #producerIds: ProducerIds;

  constructor(options: Options) {
    this.#options = options;
    this.settings = options.settings;
    this.cluster = options.image;
    this.access = options.access;
    this.groups = options.groups;
    this.transactions = options.transactions;
    this.placement = options.placement;
    this.inspection = options.inspection;
    this.intake = new Intake(options.clock, options.settings['queued.max.request.bytes']);
    this.#producerIds = new ProducerIds(options.controller, options.image, options.clock);
  }

  get isCrowded(): boolean {
    return this.intake.isCrowded;
  }

  get controllerId(): number {
    return this.#options.controller.controllerId;
  }

  settingsOf({ settings: texts }: TopicState): TopicSettings {
    let inForce = this.#topicSettings.get(texts);
    if (!inForce) this.#topicSettings.set(texts, (inForce = topicSettings(texts, this.settings)));
    return inForce;
  }

  async refreshCluster(timeoutMs: number): Promise<Result<void>> {
    return asRead(await this.#change({ read: true }, timeoutMs, repeatable));
  }

  async findTopic(name: string, partition: number, timeoutMs: number): Promise<Result<TopicState>> {
    const known = this.cluster.topicsByName.get(name);
    if (known?.partitions[partition] && this.#options.isRegistered()) return success(known);
    const refreshed = checkTopicName(name) ?? (await this.refreshCluster(timeoutMs));
    if (!refreshed.ok) return refreshed;
    const topic = this.cluster.topicsByName.get(name);
    if (!topic) return unknownTopic(name);
    return topic.partitions[partition]
      ? success(topic)
      : missingPartition(this.cluster, topic.id, partition);
  }

  append(request: op.AppendRequest, reply: Reply<op.Appended>): void {
    const { topicId, partition } = request;
    const topic = this.cluster.topicsById.get(topicId);
    if (!topic?.partitions[partition])
      return reply(missingPartition(this.cluster, topicId, partition));
    const refusal = checkTakesWrites(topic, request.isCopy);
    if (refusal) return reply(refusal);
    const { clock, meters } = this.#options;
    const arrivedMs = clock.monotonicMs();
    this.intake.take({
      request,
      reply(result) {
        meters.appended(request.batch, arrivedMs, result);
        reply(result);
      },
      settings: this.settingsOf(topic),
      deadlineMs: arrivedMs + request.timeoutMs,
      server: this.#serverFor(request),
    });
  }

  fetch(request: op.FetchRequest, reply: Reply<op.Fetched>): void {
    this.#serverFor(request).fetch(request, this.#deadlineOf(request), (result) => {
      if (result.ok) this.#options.meters.fetched(result.value);
      reply(result);
    });
  }

  findOffset(request: op.OffsetRequest, reply: Reply<op.FoundOffset>): void {
    this.#serverFor(request).findOffset(request, this.#deadlineOf(request), reply);
  }

  watch(topicId: Uuid, partition: number, listener: () => void): () => void {
    return this.#options.local.watch(topicId, partition, listener);
  }

  async createTopic(request: op.CreateTopic, timeoutMs: number): Promise<Result<op.CreatedTopic>> {
    const createTopic = { ...request, assignments: assignmentsOf(request.assignments) };
    const command = { createTopic, validateOnly: request.validateOnly };
    const result = await this.#options.controller.command(command, timeoutMs);
    if (!result.ok) return result;
    const { topicId, partitionCount, replicaCount } = result.value.createdTopic as op.CreatedTopic;
    return success({ topicId, partitionCount, replicaCount });
  }

  async deleteTopic(deleteTopic: op.DeleteTopic, timeoutMs: number): Promise<Result<void>> {
    if (!this.settings['delete.topic.enable']) {
      return failure('POLICY_VIOLATION', 'Topics cannot be deleted: delete.topic.enable is false.');
    }
    return this.#change({ deleteTopic }, timeoutMs);
  }

  configureTopic(request: op.ConfigureTopic, timeoutMs: number): Promise<Result<void>> {
    const configureTopic = { ...request, unset: [...request.unset] };
    return this.#change({ configureTopic, validateOnly: request.validateOnly }, timeoutMs);
  }

  addPartitions(request: op.AddPartitions, timeoutMs: number): Promise<Result<void>> {
    const addPartitions = { ...request, assignments: assignmentsOf(request.assignments) };
    return this.#change({ addPartitions, validateOnly: request.validateOnly }, timeoutMs);
  }

  async trim({ topicId, partition, offset }: op.TrimPartition, timeoutMs: number) {
    const deadlineMs = this.#deadlineOf({ timeoutMs });
    const topic = this.cluster.topicsById.get(topicId);
    if (!topic?.partitions[partition]) return missingPartition(this.cluster, topicId, partition);
    const internal = checkNotInternal(topic.name, 'trim');
    if (internal) return internal;
    const policy = this.settingsOf(topic)['cleanup.policy'];
    if (policy.length > 0 && !policy.includes('delete')) {
      const message = `Topic ${topic.name} cannot be trimmed: its cleanup.policy lacks "delete".`;
      return failure('POLICY_VIOLATION', message);
    }
    const end = await new Promise<Result<op.FoundOffset>>((reply) =>
      this.findOffset({ topicId, partition, timeoutMs, forward: true, at: 'end' }, reply),
    );
    if (!end.ok) return end;
    if (offset < -1 || offset > end.value.offset) {
      const message = `${topic.name}/${partition} can be trimmed at offsets from 0 to its high watermark, ${end.value.offset}, and not at ${offset}.`;
      return failure('OFFSET_OUT_OF_RANGE', message);
    }
    const partitions = [{ topicId, partition, offset: offset < 0 ? end.value.offset : offset }];
    const leftMs = deadlineMs - this.#options.clock.monotonicMs();
    const trimmed = await this.#change({ trim: { partitions } }, leftMs, repeatable);
    if (!trimmed.ok) return trimmed;
    const state = this.cluster.topicsById.get(topicId)?.partitions[partition];
    return state ? success(state.startOffset) : missingPartition(this.cluster, topicId, partition);
  }

  async describeReplicas(nodeId: number, topicIds: readonly Uuid[] | undefined, timeoutMs: number) {
    const deadlineMs = this.#deadlineOf({ timeoutMs });
    return asRead(await askHeldReplicas(this.#options.calls, nodeId, topicIds, deadlineMs));
  }

  async describeVitals(nodeId: number, timeoutMs: number) {
    return asRead(await askVitals(this.#options.calls, nodeId, this.#deadlineOf({ timeoutMs })));
  }

  findCoordinator(topic: InternalTopic, key: string, timeoutMs: number): Promise<Result<number>> {
    return this.#options.coordinators.find(topic, key, timeoutMs);
  }

  async newProducerId(timeoutMs: number): Promise<Result<number>> {
    return asRead(await this.#producerIds.take(timeoutMs));
  }

  async readMetadataLog(offset: number, maxBytes: number): Promise<Result<readonly Buffer[]>> {
    const { metadataLog: log, image } = this.#options;
    const from = Math.max(offset, log.startOffset);
    if (from >= image.offset) return success([]);
    try {
      return success((await log.read(from, image.offset, maxBytes)).map(withoutCredentials));
    } catch (error) {
      if (error instanceof KeelsonError) return failure(error.code, error.message);
      throw error;
    }
  }

  async describeQuorum(timeoutMs: number): Promise<Result<op.QuorumState>> {
    const result = await this.#options.controller.command(
      { describeQuorum: true },
      timeoutMs,
      repeatable,
    );
    if (!result.ok) return asRead(result);
    const { leaderId, epoch, highWatermark, voters, observers } = result.value
      .quorum as op.QuorumState;
    const plain = (members: readonly op.QuorumMember[]) =>
      members.map(({ id, diskId, endOffset, silentMs }) => ({ id, diskId, endOffset, silentMs }));
    return success({
      leaderId,
      epoch,
      highWatermark,
      voters: plain(voters),
      observers: plain(observers),
    });
  }

  addVoter(nodeId: number, timeoutMs: number): Promise<Result<void>> {
    return this.#change({ addVoter: nodeId }, timeoutMs);
  }

  removeVoter(nodeId: number, timeoutMs: number): Promise<Result<void>> {
    return this.#change({ removeVoter: nodeId }, timeoutMs);
  }

  async transferQuorumLeadership(nodeId: number, timeoutMs: number): Promise<Result<void>> {
    const result = await this.#change({ transferLeadership: nodeId }, timeoutMs, repeatable);
    // An attempt that was refused may still have set the transfer going.
    return result.ok || result.code === 'INVALID_VOTER_CHANGE'
      ? result
      : { ...result, outcome: 'unknown' };
  }

  async #change(command: wire.Command.$Properties, timeoutMs: number, options?: typeof repeatable) {
    return withoutValue(await this.#options.controller.command(command, timeoutMs, options));
  }

  #serverFor({ forward }: op.PartitionRequest): PartitionServer {
    return forward ? this.#options.router : this.#options.gate;
  }

  #deadlineOf({ timeoutMs }: { timeoutMs: number }): number {
    return this.#options.clock.monotonicMs() + timeoutMs;
  }
}
