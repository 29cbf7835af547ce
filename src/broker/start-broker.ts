import { createActor, toPromise } from 'xstate';
import { machines as standardMachines, type Machines } from '../actors/machines.ts';
import type { Gatekeeper } from '../model/access.ts';
import type { Endpoints } from '../model/cluster.ts';
import type { Operations } from '../model/operations.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Clock, Ports } from '../platform/ports.ts';
import { DataFolder } from '../storage/data-folder.ts';
import { Checkpoints } from './checkpoints.ts';
import { Meters } from './meters.ts';
import { openMetadata } from './open-metadata.ts';
import { Parts } from './parts.ts';

export type { Machines };

export interface BrokerOptions {
  readonly settings: NodeSettings;
  readonly ports: Ports;
  readonly endpoints: Endpoints;
  readonly machines?: Partial<Machines> | undefined;
}

export interface RunningBroker {
  /** Usable at once. A call waits, up to its timeout, for the node to join its cluster. */
  readonly operations: Operations;
  /** What listeners get in place of `operations`. */
  readonly gatekeeper: Gatekeeper;
  /** The node is registered and unfenced. It stays pending if the node stops first. */
  readonly ready: Promise<void>;
  /** The node has closed everything. Gives the cause, if it stopped by itself. */
  readonly stopped: Promise<Error | undefined>;
  /** Hands over what the node leads, for a few seconds at most, and closes it. */
  stop(): Promise<void>;
}

/** Opens the data folder and starts the actors. If it rejects, it has released everything. */
export async function startBroker(options: BrokerOptions): Promise<RunningBroker> {
  const { settings, endpoints } = options;
  const machines = { ...standardMachines, ...options.machines };
  const earlyFailures: unknown[] = [];
  let onFailure = (error: unknown): void => void earlyFailures.push(error);
  const fail = (error: unknown) => onFailure(error);
  const clock = guarded(options.ports.clock, fail);
  const meters = new Meters(clock);
  const ports = { ...options.ports, clock, logger: meters.counting(options.ports.logger) };

  const folder = await DataFolder.open(ports, settings, fail);
  const [metadata, checkpoints] = await Promise.all([
    openMetadata(folder, settings, ports, fail),
    Checkpoints.open(folder.state, clock),
  ]).catch(async (error: unknown) => {
    await folder.close();
    throw error;
  });

  let onReady!: () => void;
  const ready = new Promise<void>((resolve) => (onReady = resolve));
  // Its log now holds its own registration, and so all that committed before it started.
  ready.then(() => folder.metadataLogs.trustUnopened()).catch(fail);
  const onClusterChange = () => broker.send({ type: 'clusterChanged' });
  const stored = { folder, metadata, checkpoints };
  const parts = new Parts({
    settings,
    ports,
    endpoints,
    machines,
    meters,
    ...stored,
    onClusterChange,
    onReady,
    fail,
  });
  const broker = createActor(machines.broker, { input: parts, clock: ports.clock });
  parts.data.inspector.nodeActors = { broker, quorum: parts.quorum, controller: parts.controller };
  const report = (error: Error) => ports.logger.error('node.failed', { error: error.stack });
  // If the broker's own chart throws, nothing else is left to close the node.
  const stopped = toPromise(broker).then(
    ({ cause }) => cause,
    async (error: Error) => {
      const closing = parts.close().catch(report);
      report(error);
      await closing;
      return error;
    },
  );
  onFailure = (error) => broker.send({ type: 'failed', error });
  broker.start();
  earlyFailures.forEach(fail);

  const stop = async () => {
    broker.send({ type: 'stop' });
    await stopped;
  };
  const { operations, gatekeeper } = parts.data;
  return { operations, gatekeeper, ready, stopped, stop };
}

/** A broken invariant stops the node, and leaves the process that embeds it running. */
function guarded(clock: Clock, fail: (error: unknown) => void): Clock {
  const guard = (callback: () => void) => () => {
    try {
      callback();
    } catch (error) {
      fail(error);
    }
  };
  return {
    now: () => clock.now(),
    monotonicMs: () => clock.monotonicMs(),
    setTimeout: (callback, delayMs) => clock.setTimeout(guard(callback), delayMs),
    clearTimeout: (timer) => clock.clearTimeout(timer),
    defer: (callback) => clock.defer(guard(callback)),
  };
}
