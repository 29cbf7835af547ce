import type { ReplicaHost } from '../actors/replica/context.ts';
import type { ClusterImage } from '../metadata/image.ts';
import { MoveRates } from '../metadata/move-rates.ts';
import type { ClusterView } from '../model/cluster.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Uptime } from '../model/uptime.ts';
import type { Peers } from '../peers/peers.ts';
import type { Ports } from '../platform/ports.ts';
import { MoveThrottle } from '../replication/move-throttle.ts';
import type { LogStore } from '../storage/log-store.ts';
import type { ControllerLink } from './controller-link.ts';
import type { Coordinators } from './coordinators.ts';
import type { Repairs } from './repairs.ts';

interface Node extends Pick<Ports, 'clock' | 'logger'> {
  readonly settings: NodeSettings;
  readonly image: ClusterImage;
  readonly metadata: { readonly imageAtStart: ClusterView };
  readonly uptime: Uptime;
  readonly peers: Peers;
  readonly link: ControllerLink;
  readonly logs: LogStore;
  readonly repairs: Repairs;
  readonly coordinators: Coordinators;
  readonly fail: (error: unknown) => void;
  readonly contact: { readonly monotonicMs: number };
}

/** The little of a node that its replicas may see. */
export function replicaHost({
  settings,
  clock,
  logger,
  image,
  metadata,
  uptime,
  peers,
  link,
  contact,
  logs,
  repairs,
  coordinators,
  fail,
}: Node): ReplicaHost {
  const nodeId = settings['node.id'];
  // The journal stalls at two files' worth, and the writes that wait for it come on top.
  const maxUnwrittenBytes =
    2 * settings['journal.file.bytes'] + settings['queued.max.request.bytes'];
  return {
    nodeId,
    clock,
    logger,
    maxLagMs: settings['replica.lag.time.max.ms'],
    sessionTimeoutMs: settings['broker.session.timeout.ms'],
    get uptimeMs() {
      return uptime.nowMs;
    },
    get brokerEpoch() {
      return image.brokers.get(nodeId)!.epoch;
    },
    get metadataOffset() {
      return image.offset;
    },
    get isCutOff() {
      return clock.monotonicMs() - contact.monotonicMs > settings['broker.session.timeout.ms'];
    },
    get isBacklogged() {
      return logs.unwrittenBytes > maxUnwrittenBytes;
    },
    get isKnownToBeFull() {
      return image.brokers.get(nodeId)!.isFull;
    },
    throttle: new MoveThrottle(new MoveRates(image, settings), uptime),
    fail,
    liveBrokerEpoch(id) {
      const broker = image.brokers.get(id);
      return broker?.fenced === false ? broker.epoch : undefined;
    },
    isReachable: (id) => !peers.isLost(id, 'data'),
    isFull: (id) => (id === nodeId ? logs.isFull : image.brokers.get(id)?.isFull === true),
    formerIsr: ({ topicId, partition }) =>
      metadata.imageAtStart.topicsById.get(topicId)?.partitions[partition]?.isr ?? [],
    askStanding: (id, name, reply) => repairs.ask(id, name, reply),
    subscriptionsTo: (id) => peers.conversation(id, 'data')?.subscriptions,
    propose: (proposal) => link.propose(proposal),
    seat: (stored, epoch, log) => coordinators.seat(stored, epoch, log),
  };
}
