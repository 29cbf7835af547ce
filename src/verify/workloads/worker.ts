import { Client } from '../../client/index.ts';
import { isErrorCode, KeelsonError } from '../../model/errors.ts';
import type { History, Operation, Request } from '../history.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import type { ClientHost } from './client-process.ts';
import { logOf, newRecord, type Target } from './records.ts';
import { Stub } from './stub.ts';

/** One client of the cluster, whose operations go into the history. */
export class Worker {
  readonly name: string;
  readonly history: History;
  readonly random: SeededRandom;
  readonly client: Client;
  readonly host: ClientHost;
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
    this.host = host;
  }

  /** By default, for any node: a smart client would avoid the deposed and the cut off. */
  stub(
    address = this.random.pick(this.host.bootstrap),
    timeoutMs = this.random.pick([50, 400, 3000]),
  ): Stub {
    return new Stub(this.host, address, timeoutMs);
  }

  /** Records that nobody else writes, and what the history says of the append that carries them. */
  newWrite(target: Target, count = this.random.pick([1, 1, 2, 4])) {
    const values = Array.from({ length: count }, () => `${this.name}:${this.#values++}`);
    const made = values.map((value) => newRecord(value, target, this.random, this.host.clock));
    const append = {
      type: 'append',
      log: logOf(target),
      acks: 'all',
      values,
      keyed: target.keyCount ? made.map(({ keyed }) => keyed!) : undefined,
      bytes: made.reduce((sum, { bytes }) => sum + bytes, 0),
    } as const;
    return { append, records: made.map(({ record }) => record) };
  }

  /** For a step that no checker follows, and that does not count as work. */
  async call<Value>(method: string, action: Promise<Value>): Promise<Value | KeelsonError> {
    const operation = this.history.invoke(this.name, { type: 'call', method });
    const result = await orRefusal(action);
    if (result instanceof KeelsonError) this.history.fail(operation, result);
    else this.history.end(operation);
    return result;
  }

  /** Gives operations that succeed or fail together the outcome of `action`, which it returns. */
  async settle<Value>(operations: readonly Operation[], action: Promise<Value>) {
    const result = await orRefusal(action);
    for (const operation of operations) {
      if (result instanceof KeelsonError) this.history.fail(operation, result);
      else this.history.succeed(operation);
    }
    return result;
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

/** The operation if it succeeded. Otherwise its error is thrown again. */
export function resultOf<Done extends Operation>(operation: Done): Done {
  const { outcome, code = '', message = '' } = operation;
  if (outcome === 'ok') return operation;
  throw new KeelsonError(isErrorCode(code) ? code : 'INTERNAL', message, outcome);
}
