import type { AnyActorRef } from 'xstate';
import type { Machines } from '../actors/machines.ts';
import { chartOf } from '../actors/statechart.ts';
import { stateOf, type ActorWatches } from '../actors/watches.ts';
import { unknownGroup } from '../groups/group.ts';
import { failure, success, type Result } from '../model/errors.ts';
import type { TopicPartition } from '../model/group-operations.ts';
import { quote, type Uuid } from '../model/ids.ts';
import type { ActorAddress, InspectionOperations } from '../model/inspection-operations.ts';
import {
  coordinatorPartition,
  OFFSETS_TOPIC,
  TRANSACTIONS_TOPIC,
} from '../model/internal-topics.ts';
import type { Replica } from './replicas.ts';
import type { UpkeepOptions } from './upkeep.ts';

interface Options extends Pick<
  UpkeepOptions,
  'clock' | 'image' | 'replicas' | 'coordinators' | 'calls'
> {
  readonly nodeId: number;
  readonly machines: Machines;
  readonly watches: ActorWatches;
}

type Name = keyof InspectionOperations;
type Request<Which extends Name> = Parameters<InspectionOperations[Which]>[1];
type Answer<Which extends Name> = Awaited<ReturnType<InspectionOperations[Which]>>;

const toBytes = (value: unknown) => Buffer.from(JSON.stringify(value));

/** Answers questions about this node's insides, and asks them of others. They travel as JSON. */
export class Inspector {
  readonly operations: InspectionOperations;
  /** The actors that a node has one of. They are made after its data plane. */
  nodeActors: Partial<Record<'broker' | 'quorum' | 'controller', AnyActorRef>> = {};
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
    this.operations = {
      measureTopics: this.#serve('measureTopics', ({ topicIds }) =>
        success(topicIds.flatMap((topicId) => this.#measure(topicId))),
      ),
      describeLogs: this.#serve('describeLogs', ({ topicId, partitions }) =>
        success(this.#held(topicId, partitions).map(describeLog)),
      ),
      listSegments: this.#serve('listSegments', (request) => this.#listSegments(request)),
      judgeRecords: this.#serve('judgeRecords', (request) => this.#judge(request)),
      findBlockages: this.#serve('findBlockages', () =>
        success(options.replicas.led().flatMap(blockageOf)),
      ),
      watchActor: this.#serve('watchActor', (address) => this.#watch(address)),
    };
  }

  /** Gives the way to call that service on any node. */
  #serve<Which extends Name>(name: Which, answer: (request: Request<Which>) => Answer<Which>) {
    const { calls, clock } = this.#options;
    calls.serve(name, (payload, _deadlineMs, reply) => {
      const result: Result<unknown> = answer(JSON.parse(payload.toString()));
      reply(result.ok ? success(toBytes(result.value)) : result);
    });
    return (nodeId: number, request: Request<Which>, timeoutMs: number) =>
      new Promise<Answer<Which>>((resolve) =>
        calls.call(nodeId, name, toBytes(request), clock.monotonicMs() + timeoutMs, (result) => {
          const read = result.ok
            ? success(JSON.parse(result.value.toString()))
            : failure(result.code, result.message);
          resolve(read as Answer<Which>);
        }),
      );
  }

  #held(topicId: Uuid, partitions: readonly number[]): Replica[] {
    return partitions.flatMap((partition) => this.#options.replicas.get(topicId, partition) ?? []);
  }

  #measure(topicId: Uuid) {
    const { image, nodeId } = this.#options;
    const held = this.#held(topicId, [...(image.topicsById.get(topicId)?.partitions.keys() ?? [])]);
    if (held.length === 0) return [];
    const bytes = held.reduce((sum, { partition }) => sum + partition.log.bytes, 0);
    const led = held
      .filter(({ state }) => state.leader === nodeId)
      .map(
        ({ partition: { log, startOffset, lastStableOffset, highWatermark } }) =>
          [log.name.partition, startOffset, lastStableOffset, highWatermark] as const,
      );
    return { topicId, bytes, led };
  }

  #listSegments({
    topicId,
    partition,
    skip,
    count,
  }: Request<'listSegments'>): Answer<'listSegments'> {
    const all = this.#options.replicas.get(topicId, partition)?.partition.log.segments;
    if (!all) return this.#lacks('replica', { topicId, partition });
    return success({ total: all.length, segments: all.toReversed().slice(skip, skip + count) });
  }

  #judge({ records, ...where }: Request<'judgeRecords'>): Answer<'judgeRecords'> {
    const held = this.#options.replicas.get(where.topicId, where.partition)?.partition;
    // Its tables say nothing of what it has not replayed, which would then pass for committed.
    if (!held || held.needsReplay || records.some(({ offset }) => offset >= held.log.endOffset)) {
      return this.#lacks('up-to-date replica', where);
    }
    const openAt = new Map(
      held.producers.describe().map((each) => [each.id, each.transactionStartOffset]),
    );
    return success(
      records.map(({ offset, producerId }) => {
        const startOffset = openAt.get(producerId) ?? -1;
        if (startOffset >= 0 && startOffset <= offset) return 'open';
        const aborted = held.abortedBetween(offset, offset + 1);
        return aborted.some((each) => each.producerId === producerId) ? 'aborted' : 'committed';
      }),
    );
  }

  #watch(address: ActorAddress): Answer<'watchActor'> {
    const found = this.#find(address);
    if (!found.ok) return found;
    const { value: actor } = found;
    const isResting = typeof actor === 'string';
    const steps = this.#options.watches.read(address, isResting ? undefined : actor);
    if (!steps.ok) return steps;
    const chart = chartOf(this.#options.machines[address.kind]);
    return success({
      chart,
      state: isResting ? actor : stateOf(actor),
      isResting,
      steps: steps.value,
    });
  }

  /** The actor, or the state in which it rests. */
  #find(address: ActorAddress): Result<AnyActorRef | string> {
    const { replicas, coordinators, image, nodeId } = this.#options;
    if ('topicId' in address) {
      const replica = replicas.get(address.topicId, address.partition);
      return replica ? success(replica.actor) : this.#lacks('replica', address);
    }
    if (!('id' in address)) return success(this.nodeActors[address.kind]!);
    const { kind, id } = address;
    const topic = kind === 'group' ? OFFSETS_TOPIC : TRANSACTIONS_TOPIC;
    const partition = coordinatorPartition(
      id,
      image.topicsByName.get(topic)?.partitions.length ?? 1,
    );
    const seated = coordinators.actorOf(topic, partition)?.getSnapshot();
    if (!seated || seated.matches('loading')) {
      return failure('NOT_COORDINATOR', `Node ${nodeId} does not coordinate ${quote(id)} now.`);
    }
    const found = seated.context.tenancy.coordinator.findChart(id);
    if (found) return success(found);
    if (kind === 'group') return unknownGroup(id);
    return failure(
      'UNKNOWN_TRANSACTIONAL_ID',
      `No producer has the transactional id ${quote(id)}.`,
    );
  }

  #lacks(what: string, { topicId, partition }: TopicPartition) {
    const { image, nodeId } = this.#options;
    const name = image.topicsById.get(topicId)?.name ?? topicId;
    return failure('NOT_LEADER', `Node ${nodeId} has no ${what} of ${name}/${partition}.`);
  }
}

function describeLog({ actor, partition }: Replica) {
  const { log, startOffset, lastStableOffset, highWatermark } = partition;
  return {
    partition: log.name.partition,
    state: stateOf(actor),
    bytes: log.bytes,
    startOffset,
    lastStableOffset,
    highWatermark,
    endOffset: log.endOffset,
    damagedOffsets: log.damage.reduce((sum, range) => sum + range.endOffset - range.baseOffset, 0),
  };
}

function blockageOf({ partition: { log, producers, lastStableOffset, highWatermark } }: Replica) {
  if (lastStableOffset >= highWatermark) return [];
  const [oldest] = producers
    .describe()
    .filter(({ transactionStartOffset: offset }) => offset >= 0 && offset < highWatermark)
    .sort((a, b) => a.transactionStartOffset - b.transactionStartOffset);
  if (!oldest) return [];
  const { topicId, partition } = log.name;
  const { id, epoch, transactionStartOffset: firstOffset } = oldest;
  return { topicId, partition, producer: { id, epoch }, firstOffset, highWatermark };
}
