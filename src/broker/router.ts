import type { ClusterImage } from '../metadata/image.ts';
import { failure, type Failure, type Reply } from '../model/errors.ts';
import { NO_NODE, quote, type Uuid } from '../model/ids.ts';
import type * as op from '../model/operations.ts';
import type { Conversation } from '../peers/conversation.ts';
import type { Peers } from '../peers/peers.ts';
import type { Clock } from '../platform/ports.ts';
import { AppendRoute } from './append-route.ts';
import { RemotePartitions } from './forwarding.ts';
import type { PartitionServer } from './local-partitions.ts';
import { isPassing, type Retries } from './retries.ts';

interface Options {
  readonly nodeId: number;
  readonly image: ClusterImage;
  readonly local: PartitionServer;
  readonly peers: Peers;
  readonly retries: Retries;
  readonly clock: Clock;
}

/** A read that meets damage is tried again for about a second, which is enough for most repairs. */
const MAX_REPAIR_WAITS = 10;

/** Takes each partition call to the leader, and waits out a change of leader until its deadline. */
export class Router implements PartitionServer {
  readonly #options: Options;
  readonly #routes = new Map<Uuid, AppendRoute[]>();
  readonly #remotes = new WeakMap<Conversation, RemotePartitions>();

  constructor(options: Options) {
    this.#options = options;
  }

  append(request: op.AppendRequest, deadlineMs: number, reply: Reply<op.Appended>): void {
    const { retries, clock } = this.#options;
    const { topicId, partition } = request;
    let routes = this.#routes.get(topicId);
    if (!routes) this.#routes.set(topicId, (routes = []));
    routes[partition] ??= new AppendRoute(() => this.#locate(topicId, partition), retries, clock);
    routes[partition].append(request, deadlineMs, reply);
  }

  fetch(request: op.FetchRequest, deadlineMs: number, reply: Reply<op.Fetched>): void {
    const fromLeader = () =>
      this.#read(request, deadlineMs, reply, (leader, to) => leader.fetch(request, deadlineMs, to));
    if (!request.fromFollower) return fromLeader();
    this.#options.local.fetch(request, deadlineMs, (result) => {
      const isElsewhere =
        !result.ok && (result.code === 'OFFSET_NOT_AVAILABLE' || result.code === 'DATA_DAMAGED');
      if (result.ok || !(isPassing(result) || isElsewhere)) reply(result);
      else fromLeader();
    });
  }

  findOffset(request: op.OffsetRequest, deadlineMs: number, reply: Reply<op.FoundOffset>): void {
    this.#read(request, deadlineMs, reply, (leader, to) =>
      leader.findOffset(request, deadlineMs, to),
    );
  }

  forget(topicId: Uuid): void {
    this.#routes.delete(topicId);
  }

  /** A read changes nothing, so it is tried again even if its first outcome is unknown. */
  #read<Value>(
    { topicId, partition }: op.PartitionRequest,
    deadlineMs: number,
    reply: Reply<Value>,
    ask: (leader: PartitionServer, reply: Reply<Value>) => void,
  ): void {
    const { retries, clock } = this.#options;
    let repairWaits = 0;
    const attempt = () => {
      const leader = this.#locate(topicId, partition);
      if ('ok' in leader) onResult(leader);
      else ask(leader, onResult);
    };
    const onResult: Reply<Value> = (result) => {
      if (result.ok) return reply(result);
      const hasTime = clock.monotonicMs() < deadlineMs && !retries.isClosed;
      const awaitsRepair = result.code === 'DATA_DAMAGED' && repairWaits++ < MAX_REPAIR_WAITS;
      if (hasTime && (isPassing(result) || awaitsRepair)) retries.add(attempt);
      else reply({ ...result, outcome: 'failed' });
    };
    attempt();
  }

  #locate(topicId: Uuid, partition: number): PartitionServer | Failure {
    const { nodeId, image, local, peers, clock } = this.#options;
    const topic = image.topicsById.get(topicId);
    const state = topic?.partitions[partition];
    if (!state) return missingPartition(image, topicId, partition);
    const { leader, isr } = state;
    if (leader === nodeId) return local;
    if (leader === NO_NODE) {
      const why =
        isr.length > 0
          ? `its in-sync replicas (${isr.join(', ')}) are all down`
          : 'its last in-sync replica lost its disk';
      return failure('NOT_LEADER', `${topic.name}/${partition} has no leader: ${why}.`);
    }
    const conversation = peers.conversation(leader, 'data');
    if (!conversation || peers.isLost(leader, 'data')) {
      const message = `Node ${nodeId} cannot reach node ${leader}, which leads ${topic.name}/${partition}.`;
      return failure('UNAVAILABLE', message);
    }
    let remote = this.#remotes.get(conversation);
    if (!remote)
      this.#remotes.set(conversation, (remote = new RemotePartitions(conversation, image, clock)));
    return remote;
  }
}

export function missingPartition(image: ClusterImage, topicId: Uuid, partition: number): Failure {
  const deletedName = image.deletedTopics.get(topicId);
  if (deletedName) return failure('UNKNOWN_TOPIC', `Topic ${quote(deletedName)} has been deleted.`);
  const topic = image.topicsById.get(topicId);
  if (!topic) return failure('UNKNOWN_TOPIC', `There is no topic with the id ${quote(topicId)}.`);
  const message = `Topic ${quote(topic.name)} has ${topic.partitions.length} partitions, and none is number ${partition}.`;
  return failure('UNKNOWN_PARTITION', message);
}
