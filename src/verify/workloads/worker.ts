import { Client } from '../../client/index.ts';
import type { Transport } from '../../client/transport.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Clock } from '../../platform/ports.ts';
import type { History, Operation, Request, SeenRecord } from '../history.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import type { Pace } from './pace.ts';
import { Stub } from './stub.ts';

/** One partition of one life of a topic. */
export interface Target {
  readonly topic: string;
  readonly topicId: string;
  readonly partition: number;
}

/** Where a worker runs. */
export interface ClientHost {
  readonly bootstrap: string[];
  readonly transport: Transport;
  readonly clock: Clock;
  readonly random: SeededRandom;
}

/** Runs until the pace says that the run is over, and resolves once its operations have ended. */
export type Workload = (worker: Worker, targets: readonly Target[], pace: Pace) => Promise<void>;

export const logOf = ({ topic, topicId, partition }: Target): string =>
  `${topic}.${topicId.slice(0, 6)}/${partition}`;

const PADDING = '.';

export const seenRecords = (
  records: readonly { offset: number; value?: Uint8Array | null }[],
): SeenRecord[] =>
  records.map(({ offset, value }) => {
    const text = Buffer.from(value ?? []).toString();
    return [offset, text.split(PADDING, 1).join()];
  });

/** One client of the cluster, whose operations go into the history. */
export class Worker {
  readonly name: string;
  readonly history: History;
  readonly random: SeededRandom;
  readonly client: Client;
  readonly #host: ClientHost;
  #values = 0;

  constructor(name: string, host: ClientHost, history: History) {
    this.name = name;
    this.history = history;
    this.random = host.random.fork();
    const bootstrap = this.random.shuffle(host.bootstrap);
    this.client = new Client({
      ...host,
      bootstrap,
      timeoutMs: this.random.pick([500, 2000, 6000]),
    });
    this.#host = host;
  }

  /** By default, for any node: a smart client would avoid the deposed and the cut off. */
  stub(
    address = this.random.pick(this.#host.bootstrap),
    timeoutMs = this.random.pick([50, 400, 3000]),
  ): Stub {
    return new Stub(this.#host, address, timeoutMs);
  }

  /** Values that nobody else writes. */
  newValues(count = this.random.pick([1, 1, 2, 4])): string[] {
    return Array.from({ length: count }, () => `${this.name}:${this.#values++}`);
  }

  /** A few records are larger than the smallest segments and journal files. */
  recordOf(value: string): { value: Buffer } {
    const maxPaddingBytes = this.random.chance(0.01) ? 24_000 : this.random.pick([0, 50, 700]);
    return { value: Buffer.from(value + PADDING.repeat(this.random.integer(0, maxPaddingBytes))) };
  }

  /** Notes the invocation of `action`, and its result or failure. */
  async attempt<const Given extends Request>(
    request: Given,
    action: () => Promise<Partial<Operation<Given['type']>> | void>,
  ): Promise<Operation<Given['type']>> {
    const operation = this.history.invoke(this.name, request);
    const result = await orRefusal(action());
    if (result instanceof KeelsonError) this.history.fail(operation, result);
    else this.history.succeed(operation, result ?? {});
    return operation;
  }
}

/** Any other error is a bug, and fails the run. */
export const orRefusal = <Value>(call: Promise<Value>): Promise<Value | KeelsonError> =>
  call.catch((error: unknown) => {
    if (error instanceof KeelsonError) return error;
    throw error;
  });
