import {
  decode,
  encode,
  type MethodName,
  type Received,
  type Sent,
  type UnaryMethodName,
} from '../api/grpc/contract.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { sleep } from '../model/sleep.ts';
import type { Clock, Random } from '../platform/ports.ts';
import { Attempts, type Effect } from './attempts.ts';
import { BootstrapError } from './bootstrap-error.ts';
import { cancelled, onAbort, unlessAborted, type CallOptions } from './cancellation.ts';
import type { Transport } from './transport.ts';

export interface ClientPorts {
  readonly transport: Transport;
  readonly clock: Clock;
  readonly random: Random;
}

export interface RequestOptions extends CallOptions {
  /** The node to go to first, unless it has just failed. */
  readonly prefer?: string | undefined;
  readonly deadlineMs?: number;
  /** Waits for a slow node as a write does, although a repeat would be safe. */
  readonly isPatient?: boolean;
  /** Skips the first contact, which a node with no controller cannot answer. */
  readonly needsNoQuorum?: boolean;
}

/** How long a node that failed is passed over. Any other forwards to it if need be. */
const AVOID_MS = 3000;

/** A node that fails slowly is costly to try, so it comes after those that fail at once. */
const SLOW_FAILURE_EXTRA_MS = 7000;

/** A read gives a node this long, doubled each time, before it tries another. */
const FIRST_PATIENCE_MS = 2000;

/** An attempt with less time would only trade the cause of the failure for a timeout. */
const MIN_ATTEMPT_MS = 300;

export const clientClosed = failure('UNAVAILABLE', 'The client is closed.');

/** The nodes that a client knows, and requests that any of them can serve. */
export class Nodes {
  readonly ports: ClientPorts;
  readonly timeoutMs: number;
  readonly #bootstrap: readonly string[];
  #brokers = new Map<number, string>();
  #unfenced: string[] = [];
  readonly #failedAtMs = new Map<string, number>();
  readonly #onClose = new Set<() => void>();
  #introduced: Promise<unknown> | undefined;
  #reached = false;
  #closed = false;

  constructor(bootstrap: readonly string[], timeoutMs: number, ports: ClientPorts) {
    this.#bootstrap = bootstrap;
    this.timeoutMs = timeoutMs;
    this.ports = ports;
  }

  get closed(): boolean {
    return this.#closed;
  }

  addressOf(nodeId: number | null): string | undefined {
    return nodeId === null ? undefined : this.#brokers.get(nodeId);
  }

  /** The preferred node, or else the first that has not failed lately, or failed longest ago. */
  pick(prefer?: string): string {
    const recentMs = this.ports.clock.monotonicMs() - AVOID_MS;
    const failedAtMs = (address: string) => this.#failedAtMs.get(address) ?? -Infinity;
    if (prefer && failedAtMs(prefer) < recentMs) return prefer;
    return this.#addresses().reduce((best, each) =>
      failedAtMs(each) < failedAtMs(best) ? each : best,
    );
  }

  /** For lasting work, which would else all go to the first bootstrap node. */
  pickAtRandom(): string {
    const index = Math.floor(this.ports.random.fraction() * this.#unfenced.length);
    return this.pick(this.#unfenced[index]);
  }

  otherThan(address: string): string | undefined {
    const picked = this.pick();
    return picked === address ? this.#addresses().find((each) => each !== address) : picked;
  }

  avoid(address: string, { code }: Failure): void {
    const extraMs = code === 'TIMED_OUT' ? SLOW_FAILURE_EXTRA_MS : 0;
    this.#failedAtMs.set(address, this.ports.clock.monotonicMs() + extraMs);
  }

  /** Calls `stop` if the client closes or the signal aborts. Returns what withdraws this. */
  onClose(stop: () => void, signal?: AbortSignal): () => void {
    this.#onClose.add(stop);
    const withdraw = onAbort(signal, stop);
    return () => {
      this.#onClose.delete(stop);
      withdraw();
    };
  }

  /** Why work under this signal has to stop, if it does. */
  interruption(signal?: AbortSignal): Failure | undefined {
    if (this.#closed) return clientClosed;
    return signal?.aborted ? cancelled : undefined;
  }

  /** Ends early if the client closes or the signal aborts. */
  sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
    if (this.interruption(signal)) return Promise.resolve();
    return sleep(this.ports.clock, delayMs, (wake) => this.onClose(wake, signal));
  }

  deadline(): number {
    return this.ports.clock.monotonicMs() + this.timeoutMs;
  }

  /** Retries through other nodes as far as `effect` allows. Rejects with a `KeelsonError`. */
  async request<Name extends UnaryMethodName>(
    method: Name,
    request: Sent<Name, 'request'>,
    effect: Effect,
    { deadlineMs = this.deadline(), ...options }: RequestOptions = {},
  ): Promise<Received<Name, 'response'>> {
    const bytes = encode(method, 'request', request);
    if (!options.needsNoQuorum)
      await unlessAborted(this.introduce(deadlineMs), options.signal, 'failed');
    return this.#retry(method, bytes, effect, { ...options, deadlineMs });
  }

  /** The first contact is a read, so that a dead bootstrap node cannot leave a write in doubt. */
  introduce(deadlineMs = this.deadline()): Promise<unknown> {
    return (this.#introduced ??= this.describeCluster({ deadlineMs }).catch((error: unknown) => {
      this.#introduced = undefined;
      throw error;
    }));
  }

  /** Also learns where the brokers are. */
  async describeCluster(options: RequestOptions = {}) {
    const bytes = encode('DescribeCluster', 'request', {});
    const cluster = await this.#retry('DescribeCluster', bytes, 'reads', options);
    this.#brokers = new Map(cluster.brokers.map(({ id, grpcAddress }) => [id, grpcAddress]));
    this.#unfenced = cluster.brokers.flatMap(({ fenced, roles, grpcAddress }) =>
      fenced || !roles.includes('broker') ? [] : grpcAddress,
    );
    return cluster;
  }

  close(): void {
    this.#closed = true;
    for (const stop of this.#onClose) stop();
    this.#onClose.clear();
    this.ports.transport.close();
  }

  #addresses(): string[] {
    return [...this.#bootstrap, ...this.#brokers.values()];
  }

  async #retry<Name extends UnaryMethodName>(
    method: Name,
    bytes: Buffer,
    effect: Effect,
    { prefer, signal, isPatient, deadlineMs = this.deadline() }: RequestOptions,
  ): Promise<Received<Name, 'response'>> {
    const { clock, random } = this.ports;
    const attempts = new Attempts(effect);
    const unreachable = new Set<string>();
    let patienceMs = effect === 'writes' || isPatient ? Infinity : FIRST_PATIENCE_MS;
    while (!this.interruption(signal)) {
      const address = this.pick(prefer);
      const timeoutMs = Math.ceil(
        Math.max(1, Math.min(deadlineMs - clock.monotonicMs(), patienceMs)),
      );
      const startMs = clock.monotonicMs();
      const result = await this.#attempt(address, method, bytes, timeoutMs, signal);
      if (result.ok || result.code !== 'UNAVAILABLE' || result.outcome !== 'failed') {
        this.#reached = true;
      } else unreachable.add(address);
      if (result.ok) return result.value;
      if (!attempts.allowRetryAfter(result) || this.#closed) {
        if (result.outcome === 'unknown' && !signal?.aborted) this.avoid(address, result);
        throw attempts.error(result);
      }
      this.avoid(address, result);
      if (!this.#reached && this.#bootstrap.every((each) => unreachable.has(each))) {
        throw new BootstrapError(this.#bootstrap);
      }
      if (clock.monotonicMs() - startMs > patienceMs / 2) patienceMs *= 2;
      const backoffMs = attempts.backoffMs(random);
      if (clock.monotonicMs() + backoffMs + MIN_ATTEMPT_MS > deadlineMs)
        throw attempts.error(result);
      await this.sleep(backoffMs, signal);
    }
    throw attempts.error(this.interruption(signal)!);
  }

  #attempt<Name extends UnaryMethodName>(
    address: string,
    method: Name,
    request: Buffer,
    timeoutMs: number,
    signal: AbortSignal | undefined,
  ): Promise<Result<Received<Name, 'response'>>> {
    const { clock, transport } = this.ports;
    return new Promise((resolve) => {
      let response: Result<Received<Name, 'response'>> | undefined;
      const finish = (reason: Failure) => {
        clock.clearTimeout(timer);
        withdraw();
        resolve(response ?? reason);
      };
      const abandon = (reason: Failure) => {
        call.cancel();
        finish({ ...reason, outcome: 'unknown' });
      };
      const listener = {
        message: (bytes: Buffer) => (response = decodeResponse(address, method, bytes)),
        closed: (reason?: Failure) => finish(reason ?? unanswered(address)),
      };
      const call = transport.call(address, method, listener, timeoutMs);
      const timer = clock.setTimeout(() => abandon(silence(address, timeoutMs)), timeoutMs);
      const withdraw = this.onClose(() => abandon(this.interruption(signal)!), signal);
      call.send(request);
      call.end();
    });
  }
}

export const silence = (address: string, waitedMs: number): Failure =>
  failure('TIMED_OUT', `${address} did not answer within ${Math.round(waitedMs)} ms.`, 'unknown');

export const unanswered = (address: string): Failure =>
  failure('UNAVAILABLE', `${address} ended the call without an answer.`, 'unknown');

export function decodeResponse<Name extends MethodName>(
  address: string,
  method: Name,
  bytes: Buffer,
): Result<Received<Name, 'response'>> {
  try {
    return success(decode(method, 'response', bytes));
  } catch (error) {
    const message = `${address} sent a malformed response: ${(error as Error).message}.`;
    return failure('INTERNAL', message, 'unknown');
  }
}
