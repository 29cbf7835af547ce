import { join, resolve } from 'node:path';
import { listenGrpc } from '../api/grpc/server.ts';
import { listenHttp } from '../api/http/server.ts';
import { listenKafka } from '../api/kafka/server.ts';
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
import { bindListener, planListeners } from './listeners.ts';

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
  const listening: { close(): Promise<void> }[] = boundNetwork ? [boundNetwork] : [];
  const keep = <Listener extends (typeof listening)[number]>(listener: Listener) => {
    listening.push(listener);
    return listener;
  };
  const closeListeners = () => Promise.all(listening.map((listener) => listener.close()));

  let settle!: (operations: Operations | Promise<never>) => void;
  const operations = new Promise<Operations>((fulfil) => (settle = fulfil));
  operations.catch(() => {});

  try {
    const root = dataFolderOf(settings);
    // Every port is bound before the data folder is touched, so a taken port changes nothing.
    const { GRPC, PEER, PLAINTEXT, HTTP } = await planListeners(settings, logger);
    const shared = { settings, clock, logger, operations };
    const grpc = keep(
      await bindListener(GRPC, (host, port) => listenGrpc({ host, port, ...shared })),
    );
    const network =
      boundNetwork ??
      keep(await bindListener(PEER, (host, port) => GrpcPeerNetwork.listen(host, port)));
    const kafka = keep(
      await bindListener(PLAINTEXT, (host, port) => listenKafka({ host, port, ...shared })),
    );
    const { advertisedHost } = HTTP;
    const http = keep(
      await bindListener(HTTP, (host, port) =>
        listenHttp({ host, port, advertisedHost, ...shared }),
      ),
    );
    const endpoints = {
      grpc: GRPC.advertise(grpc.port),
      peer: PEER.advertise(network.port),
      kafka: PLAINTEXT.advertise(kafka.port),
      http: HTTP.advertise(http.port),
    };
    logger.info('node.listening', { nodeId: settings['node.id'], ...endpoints });
    warnOfOtherVoterAddress(settings, endpoints, logger);

    const disk = nodeDisk(root);
    const openStateStore = () => openLevelStateStore(join(root, 'state'));
    const ports = { clock, random, disk, network, logger, openStateStore };
    const broker = await startBroker({ settings, ports, endpoints });
    settle(broker.operations);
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
