import { machines as standardMachines } from '../../actors/machines.ts';
import { GrpcService } from '../../api/grpc/service.ts';
import { startBroker, type RunningBroker } from '../../broker/start-broker.ts';
import type { Gatekeeper } from '../../model/access.ts';
import type { Endpoints } from '../../model/cluster.ts';
import { invariant } from '../../model/invariant.ts';
import type { Operations } from '../../model/operations.ts';
import type { NodeSettings } from '../../model/settings.ts';
import type { Logger, Ports } from '../../platform/ports.ts';
import type { EventLog } from './event-log.ts';
import type { Scheduler, SimulatedClock } from './scheduler.ts';
import type { SeededRandom } from './seeded-random.ts';
import { SimulatedDisk } from './simulated-disk.ts';
import type { NetworkProcess, SimulatedNetwork } from './simulated-network.ts';
import { serveCalls } from './simulated-transport.ts';
import type { Witness } from './witness.ts';

/** Ways to plant a bug in the nodes, or to watch them. */
export interface NodeOverrides {
  readonly machines?: Parameters<typeof startBroker>[0]['machines'];
  /** Called at every start. */
  readonly wrapPorts?: ((ports: Ports, nodeId: number) => Ports) | undefined;
  readonly witness?: Witness | undefined;
  /** Hears of a node that could not start, or stopped by itself. By default that fails the run. */
  readonly onNodeFailure?: ((error: unknown, nodeId: number) => void) | undefined;
}

interface Surroundings extends NodeOverrides {
  readonly scheduler: Scheduler;
  readonly network: SimulatedNetwork;
  readonly log: EventLog;
  readonly random: SeededRandom;
}

/** One run of the node's process. */
interface Run {
  readonly clock: SimulatedClock;
  readonly network: NetworkProcess;
  readonly onExit: (() => void)[];
  broker?: RunningBroker;
  ready: boolean;
  paused: boolean;
  stopping: boolean;
}

export const hostOf = (nodeId: number): string => `node-${nodeId}`;

export const endpointsOf = (nodeId: number): Endpoints => ({
  grpc: `${hostOf(nodeId)}:7090`,
  peer: `${hostOf(nodeId)}:7091`,
  kafka: '',
});

/** A machine with a disk, on which the production broker and its gRPC service run. */
export class SimulatedNode {
  readonly id: number;
  readonly host: string;
  readonly endpoints: Endpoints;
  readonly disk: SimulatedDisk;
  /** Read at every start. */
  settings: NodeSettings;
  readonly #surroundings: Surroundings;
  readonly #logger: Logger;
  #run: Run | undefined;

  constructor(settings: NodeSettings, surroundings: Surroundings) {
    this.id = settings['node.id'];
    this.host = hostOf(this.id);
    this.endpoints = endpointsOf(this.id);
    this.disk = new SimulatedDisk(surroundings.scheduler, surroundings.random.fork());
    this.settings = settings;
    this.#surroundings = surroundings;
    this.#logger = surroundings.log.loggerFor(this.host);
  }

  /** `joining` has recovered its disk and takes calls; `ready` has also been admitted as a broker. */
  get state(): 'down' | 'starting' | 'joining' | 'ready' | 'paused' | 'stopping' {
    const run = this.#run;
    if (!run) return 'down';
    if (run.paused) return 'paused';
    if (run.stopping) return 'stopping';
    if (!run.broker) return 'starting';
    return run.ready ? 'ready' : 'joining';
  }

  /** Of the current run. A call on it is not held by a pause, and is never answered after a crash. */
  get operations(): Operations {
    invariant(this.#run?.broker, `node ${this.id} has started`);
    return this.#run.broker.operations;
  }

  get gatekeeper(): Gatekeeper {
    invariant(this.#run?.broker, `node ${this.id} has started`);
    return this.#run.broker.gatekeeper;
  }

  /** Resolves once it takes calls, or has exited. */
  start(): Promise<void> {
    invariant(!this.#run, `node ${this.id} is down when it starts`);
    const { scheduler, network } = this.#surroundings;
    const clock = scheduler.clock();
    const run: Run = {
      clock,
      network: network.attach(this.host, clock),
      onExit: [],
      ready: false,
      paused: false,
      stopping: false,
    };
    this.#run = run;
    this.#logger.info('process.started');
    return new Promise((started) => {
      run.onExit.push(started);
      this.#live(run, started).catch((error: unknown) => this.#fail(run, error));
    });
  }

  /** As on SIGTERM. Resolves once the process has exited, for whatever reason. */
  stop(): Promise<void> {
    const run = this.#run;
    if (!run) return Promise.resolve();
    if (!run.stopping) {
      this.#logger.info('process.stopping');
      run.stopping = true;
      run.clock.after(0, () => void run.broker?.stop());
    }
    return new Promise((exited) => run.onExit.push(exited));
  }

  /** As on SIGKILL: the page cache stays, and its streams are reset. */
  crash(): void {
    this.#exit('process.killed')?.exit('killed');
  }

  /** Also for a node that is down, whose page cache may still hold unsynced writes. */
  losePower(): void {
    this.#exit('process.lost-power')?.losePower();
    this.disk.losePower();
  }

  /** Kills it, and gives it an empty disk. */
  wipe(): void {
    this.crash();
    this.disk.wipe();
    this.#logger.info('process.wiped');
  }

  /** A clean stop, and then a start. */
  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  /** As on SIGSTOP. */
  pause(): void {
    if (!this.#run || this.#run.paused) return;
    this.#logger.info('process.paused');
    this.#run.paused = true;
    this.#run.clock.pause();
  }

  resume(): void {
    if (!this.#run?.paused) return;
    this.#logger.info('process.resumed');
    this.#run.paused = false;
    this.#run.clock.resume();
  }

  /** Moves its wall clock, until it next starts. */
  jumpClock(byMs: number): void {
    this.#run?.clock.jump(byMs);
  }

  async #live(run: Run, started: () => void): Promise<void> {
    const { random, wrapPorts, witness } = this.#surroundings;
    const given = { ...standardMachines, ...this.#surroundings.machines };
    const machines = witness?.nodeStarts(this.id, given) ?? given;
    const { settings, endpoints } = this;
    const plainPorts: Ports = {
      ...this.disk.mount(run.clock),
      clock: run.clock,
      random: random.fork(),
      network: run.network.port(endpoints.peer),
      logger: this.#logger,
    };
    const ports = wrapPorts?.(plainPorts, this.id) ?? plainPorts;
    const broker = await startBroker({ settings, ports, endpoints, machines });
    const service = new GrpcService(broker.gatekeeper, ports.clock, ports.logger);
    serveCalls(run.network.port(endpoints.grpc), (...call) => service.accept(...call));
    run.broker = broker;
    void broker.ready.then(() => (run.ready = true));
    if (run.stopping) void broker.stop();
    started();

    const cause = await broker.stopped;
    if (cause) throw cause;
    invariant(run.stopping, 'a node stops without a cause only when asked to');
    service.close();
    if (this.#run === run) this.#exit('process.exited')?.exit('clean');
  }

  #fail(run: Run, cause: unknown): void {
    const { scheduler, onNodeFailure } = this.#surroundings;
    if (this.#run === run) this.#exit('process.failed')?.exit('killed');
    if (onNodeFailure) onNodeFailure(cause, this.id);
    else scheduler.fail(new Error(`Node ${this.id} failed: ${String(cause)}`, { cause }));
  }

  #exit(event: string): NetworkProcess | undefined {
    const run = this.#run;
    if (!run) return undefined;
    this.#logger.info(event);
    this.#run = undefined;
    run.clock.kill();
    this.disk.crash();
    for (const notify of run.onExit) notify();
    return run.network;
  }
}
