import { Client } from '../../client/index.ts';
import type { History } from '../history.ts';
import type { ClientHost } from './client-process.ts';
import { Recorder } from './recorder.ts';
import { logOf, newRecord, type Target } from './records.ts';
import { Stub } from './stub.ts';

/** One client of a Keelson cluster. */
export class Worker extends Recorder {
  readonly client: Client;
  readonly host: ClientHost;
  #values = 0;

  constructor(name: string, host: ClientHost, history: History) {
    super(name, history, host.random.fork());
    const bootstrap = this.random.shuffle(host.bootstrap);
    this.client = new Client({
      ...host,
      bootstrap,
      timeoutMs: this.random.pick([500, 2000, 6000]),
    });
    this.host = host;
  }

  /** What the cluster calls a topic, group or transactional id of this run. */
  scoped(name: string): string {
    return (this.host.prefix ?? '') + name;
  }

  /** The partitions of the topics that the workload planned under these names. */
  partitionsOf(targets: readonly Target[], ...names: readonly string[]): Target[] {
    return targets.filter(({ topic }) => names.some((name) => topic === this.scoped(name)));
  }

  /** By default, for any node: a smart client would avoid the deposed and the cut off. */
  stub(
    address = this.random.pick(this.host.bootstrap),
    timeoutMs = this.random.pick([50, 400, 3000]),
  ): Stub {
    return new Stub(this.host, address, timeoutMs);
  }

  /** Records that nobody else writes, and what the history says of their append. A label has no dot. */
  newWrite(target: Target, count = this.random.pick([1, 1, 2, 4]), label = '') {
    const values = Array.from({ length: count }, () => `${label}${this.name}:${this.#values++}`);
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
}
