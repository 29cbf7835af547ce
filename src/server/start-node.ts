import { join, resolve } from 'node:path';
import { listenGrpc } from '../api/grpc/server.ts';
import { listenHttp } from '../api/http/server.ts';
import { listenKafka } from '../api/kafka/server.ts';
import type { ListenerOptions } from '../api/listener-options.ts';
import { startBroker, type RunningBroker } from '../broker/start-broker.ts';
import type { Endpoints } from '../model/cluster.ts';
import { KeelsonError, unwrap } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { Operations } from '../model/operations.ts';
import { parseNodeSettings, type NodeSettings, type SettingTexts } from '../model/settings.ts';
import { GrpcPeerNetwork } from '../platform/grpc-peer-network.ts';
import { openLevelStateStore } from '../platform/level-state-store.ts';
import { nodeClock as clock } from '../platform/node-clock.ts';
import { nodeDisk } from '../platform/node-disk.ts';
import { nodeRandom as random } from '../platform/node-random.ts';
import type { Logger } from '../platform/ports.ts';
import { silentLogger } from '../platform/silent-logger.ts';
import { refuseFileAsFolder } from './folder-check.ts';
import { bindListener, planListeners, type ListenerPlan } from './listeners.ts';
import { NodeSecurity } from './node-security.ts';

/** Settings under the names that a properties file uses. */
export type Settings = Readonly<Record<string, string | number | boolean>>;

export interface NodeOptions {
  readonly settings?: Settings;
  /** By default the node logs nothing. */
  readonly logger?: Logger;
}

export interface RunningNode extends Endpoints, AsyncDisposable {
  readonly id: number;
  /** The console, metrics and probes. */
  readonly http: string;
  /** Resolves once the node has joined its cluster, and stays pending if it stops first. */
  readonly ready: Promise<void>;
  /** Resolves once everything is released: with the cause, if the node stopped by itself. */
  readonly stopped: Promise<Error | undefined>;
  /** Hands over what the node leads, and then releases everything. */
  stop(): Promise<void>;
}

export const settingTexts = (settings: Settings = {}): SettingTexts =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, String(value)]));

/**
 * Starts a node in this process, and resolves once it listens. Calls wait for it to join its
 * cluster. If it rejects, it has released everything.
 */
export async function startNode(options: NodeOptions = {}): Promise<RunningNode> {
  const settings = unwrap(parseNodeSettings(settingTexts(options.settings)));
  return (await launchNode(settings, options.logger ?? silentLogger)).node;
}

/** Takes over `boundNetwork`, for a caller that had to know the peer port beforehand. */
export async function launchNode(
  settings: NodeSettings,
  logger: Logger,
  boundNetwork?: GrpcPeerNetwork,
): Promise<{ node: RunningNode; operations: Operations }> {
  let settle!: (broker: RunningBroker | Promise<never>) => void;
  const started = new Promise<RunningBroker>((fulfil) => (settle = fulfil));
  const gatekeeper = started.then((broker) => broker.gatekeeper);
  const probed = started.then((broker) => broker.operations);
  for (const each of [gatekeeper, probed]) each.catch(() => {});

  const shared = { settings, clock, logger, gatekeeper };
  const security = new NodeSecurity(shared);
  const listening: { close(): Promise<void> }[] = boundNetwork ? [boundNetwork] : [];
  const bind = async <Listener extends (typeof listening)[number]>(
    plan: ListenerPlan,
    listen: (host: string, port: number) => Promise<Listener>,
  ) => {
    const listener = await bindListener(plan, listen);
    listening.push(listener);
    return listener;
  };
  const forClients = <Listener extends (typeof listening)[number]>(
    plan: ListenerPlan,
    listen: (options: ListenerOptions) => Promise<Listener>,
  ) => bind(plan, (host, port) => listen({ host, port, ...shared, ...security.forClients(plan) }));
  const closeListeners = async () => {
    await Promise.all(listening.map((listener) => listener.close()));
    security.close();
  };

  try {
    const root = dataFolderOf(settings);
    // Every key is read and every port bound before the data folder is touched, so a mistake changes nothing.
    const plans = await planListeners(settings, logger);
    await security.open(Object.values(plans).flat());
    const grpc = await forClients(plans.grpc, listenGrpc);
    const network =
      boundNetwork ?? (await bind(plans.peer, (host, port) => GrpcPeerNetwork.listen(host, port)));
    network.open(security.forPeers(plans.peer));
    const kafkaListeners: Record<string, string> = {};
    for (const plan of plans.kafka) {
      kafkaListeners[plan.name] = plan.advertise((await forClients(plan, listenKafka)).port);
    }
    const { advertisedHost } = plans.http;
    const http = await forClients(plans.http, (options) =>
      listenHttp({ ...options, advertisedHost, probed }),
    );
    const endpoints = {
      grpc: plans.grpc.advertise(grpc.port),
      peer: plans.peer.advertise(network.port),
      kafka: kafkaListeners[plans.kafka[0]!.name]!,
      kafkaListeners,
      http: plans.http.advertise(http.port),
    };
    logger.info('node.listening', { nodeId: settings['node.id'], ...endpoints });
    warnOfOtherVoterAddress(settings, endpoints, logger);

    const disk = nodeDisk(root);
    const openStateStore = () => openLevelStateStore(join(root, 'state'));
    const ports = { clock, random, disk, network, logger, openStateStore };
    const broker = await startBroker({ settings, ports, endpoints });
    settle(broker);
    const node = superviseBroker(broker, endpoints, [grpc, http], closeListeners);
    return { node, operations: broker.operations };
  } catch (error) {
    settle(Promise.reject(new KeelsonError('UNAVAILABLE', 'The node could not start.')));
    await closeListeners();
    throw error;
  }
}

function dataFolderOf({ 'log.dirs': path }: NodeSettings): string {
  // Kafka takes a list here, which would otherwise be read as one odd path.
  if (path === '' || /,\s*\.?\//.test(path)) {
    throw new KeelsonError('INVALID_CONFIG', `log.dirs must name one folder, not ${quote(path)}.`);
  }
  refuseFileAsFolder(path);
  return resolve(path);
}

function superviseBroker(
  broker: RunningBroker,
  endpoints: Endpoints & Pick<RunningNode, 'http'>,
  probed: readonly { setServing(serving: boolean): void }[],
  closeListeners: () => Promise<unknown>,
): RunningNode {
  let stopping: Promise<void> | undefined;
  const setServing = (serving: boolean) => probed.forEach((each) => each.setServing(serving));
  const ready = broker.ready.then(() => setServing(!stopping));
  const stopped = broker.stopped.then(async (cause) => {
    await closeListeners();
    return cause;
  });
  const stop = async () => {
    setServing(false);
    await (stopping ??= broker.stop());
    await stopped;
  };
  const id = broker.operations.settings['node.id'];
  return { id, ...endpoints, ready, stopped, stop, [Symbol.asyncDispose]: stop };
}

/** A proxy makes this legitimate, but it is more often why a cluster never forms. */
function warnOfOtherVoterAddress(
  settings: NodeSettings,
  { peer }: Endpoints,
  logger: Logger,
): void {
  const voter = settings['controller.quorum.voters'].find(({ id }) => id === settings['node.id']);
  const portOf = (address: string) => address.split(':').at(-1);
  if (voter && portOf(voter.address) !== portOf(peer)) {
    logger.warn('listener.differs', {
      reason: `controller.quorum.voters puts this node at ${voter.address}, but its PEER listener is at ${peer}.`,
    });
  }
}
