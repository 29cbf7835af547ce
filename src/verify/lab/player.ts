import { Client, type Acks, type Consumer, type Isolation } from '../../client/index.ts';
import type { Producer, Transaction } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Operation, Request, SeenRecord } from '../history.ts';
import type { SimulatedClock } from '../simulator/scheduler.ts';
import type { SimulatedNode } from '../simulator/simulated-node.ts';
import { logOf, type Theatre } from './theatre.ts';

/** What a client was told. `unknown`: it may have happened, or may yet. */
export interface Told {
  readonly outcome: 'ok' | 'failed' | 'unknown';
  readonly code?: string | undefined;
}

export interface SendOptions {
  readonly acks?: Acks | undefined;
  /** The input that a job made it from. */
  readonly from?: string | undefined;
}

interface Open {
  readonly name: string;
  readonly transaction: Promise<Transaction>;
  readonly decide: (commits: boolean) => void;
  readonly ended: Promise<unknown>;
}

const TIMEOUT_MS = 8000;
const DELIVERY_TIMEOUT_MS = 20_000;

/** One process that runs the production client. All that it asks and is told goes into the history. */
export class Player {
  readonly name: string;
  readonly #theatre: Theatre;
  readonly #client: Client;
  readonly #clock: SimulatedClock;
  readonly #producers = new Map<string, Promise<Producer>>();
  readonly #pending = new Set<Promise<unknown>>();
  #transactional: Producer | undefined;
  #consumer: Consumer | undefined;
  #open: Open | undefined;
  #instance = '';
  #group = '';
  #starts = 0;
  #transactions = 0;
  #isDead = false;

  constructor(theatre: Theatre, name: string, near: SimulatedNode) {
    theatre.admit({ finish: () => this.#finish() }, { name, kind: 'client' });
    const host = theatre.cluster.clientHost(name);
    const bootstrap = [...new Set([near.endpoints.grpc, ...host.bootstrap])];
    this.name = name;
    this.#theatre = theatre;
    this.#clock = host.clock;
    this.#client = new Client({ ...host, bootstrap, timeoutMs: TIMEOUT_MS });
  }

  get isInTransaction(): boolean {
    return this.#open !== undefined;
  }

  get hasStarted(): boolean {
    return this.#transactional !== undefined;
  }

  /** Connects, and gets what it needs to write to the topic, so that a story need not show that. */
  async prepare(topic?: string, { acks = 'all' }: Pick<SendOptions, 'acks'> = {}): Promise<void> {
    await (topic === undefined ? this.#client.listTopics() : this.#producerFor(topic, acks));
  }

  /** Writes one record, in the open transaction if there is one. The client retries as it would. */
  send(topic: string, value: string, { acks = 'all', from }: SendOptions = {}): Promise<Told> {
    this.#theatre.claim(topic, value);
    const open = this.#open;
    const source = from === undefined ? undefined : { value: from, role: topic };
    const append = { type: 'append', log: logOf(topic), values: [value], source } as const;
    if (open) {
      return this.#attempt({ ...append, acks: 'all', transaction: open.name }, async () => {
        const transaction = await open.transaction;
        await transaction.send({ topic, value });
        await transaction.flush();
      });
    }
    // An application that has been told "written" acts on that, whichever `acks` it chose.
    return this.#attempt({ ...append, acks, mustLast: true }, async () => {
      const producer = await this.#producerFor(topic, acks);
      const { offset } = await producer.send({ topic, value }).catch((error: unknown) => {
        this.#producers.delete(`${topic} ${acks}`);
        throw error;
      });
      return offset < 0 ? {} : { offset };
    });
  }

  /** The values from an offset to the end. None if the read fails. */
  async read(
    topic: string,
    { isolation, from = 0 }: { isolation?: Isolation | undefined; from?: number } = {},
  ): Promise<string[]> {
    const records: SeenRecord[] = [];
    await this.#attempt({ type: 'read', log: logOf(topic), from }, async () => {
      for await (const batch of this.#client.read(topic, 0, { from, until: 'end', isolation })) {
        records.push(...batch.map(({ offset, value }): SeenRecord => [offset, String(value)]));
      }
      return { records };
    });
    return records.map(([, value]) => value);
  }

  /** Starts as a transactional producer, which fences whoever had that id before. */
  start(transactionalId: string): Promise<Told> {
    if (this.#open)
      throw new KeelsonError('INVALID_REQUEST', `${this.name} has a transaction open.`);
    this.#theatre.transactionalIds.add(transactionalId);
    const instance = ++this.#starts > 1 ? `${this.name}#${this.#starts}` : this.name;
    return this.#attempt({ type: 'start-producer', transactionalId, instance }, async () => {
      const options = { transactionalId, deliveryTimeoutMs: DELIVERY_TIMEOUT_MS };
      this.#transactional = await this.#client.producer(options);
      this.#instance = instance;
    });
  }

  /** If it has joined a group, what it has taken is committed with the transaction. */
  async begin(): Promise<Told> {
    const producer = this.#transactional;
    if (!producer || this.#open) {
      const why = producer ? 'has a transaction open' : 'has not started with a transactional id';
      throw new KeelsonError('INVALID_REQUEST', `${this.name} cannot begin: it ${why}.`);
    }
    let decide!: Open['decide'];
    let ended!: Promise<unknown>;
    const decided = new Promise<boolean>((resolve) => (decide = resolve));
    const transaction = new Promise<Transaction>((resolve, reject) => {
      const work = async (begun: Transaction) => {
        resolve(begun);
        if (!(await decided)) throw new Error('Its application changed its mind.');
      };
      ended = producer.transaction(work, { consumer: this.#consumer });
      ended.catch(reject);
    });
    const name = `${this.name}/${++this.#transactions}`;
    const open = (this.#open = { name, transaction, decide, ended });
    const flush = async () => (await transaction).flush();
    const told = await this.#attempt({ type: 'call', method: 'begin' }, flush);
    if (told.outcome !== 'ok' && this.#open === open) await this.#abandon(this.#end());
    return told;
  }

  commit(): Promise<Told> {
    const { name: transaction, decide, ended } = this.#end();
    const request = { type: 'commit-transaction', transaction, instance: this.#instance } as const;
    return this.#attempt(request, async () => {
      decide(true);
      await ended;
    });
  }

  abort(): Promise<Told> {
    const open = this.#end();
    const method = `abort transaction ${open.name}`;
    return this.#attempt({ type: 'call', method }, () => this.#abandon(open));
  }

  /** Becomes the group's only member, in place of whoever was. It commits only when told to. */
  join(group: string, topic: string): void {
    this.#theatre.groups.add((this.#group = group));
    const options = { group, topics: [topic], instanceId: group, maxPollRecords: 1 };
    this.#consumer = this.#client.consumer({ ...options, autoCommit: false });
  }

  /** The group's next record, or undefined if none comes soon. */
  async take(): Promise<string | undefined> {
    const [record] = await this.#joined().poll({ timeoutMs: TIMEOUT_MS / 2 });
    const text = record ? `takes “${String(record.value)}”` : 'finds nothing to take';
    this.#theatre.recorder.add({ kind: 'note', from: this.name, text });
    if (!record) return undefined;
    const { topic, offset, value } = record;
    const records = [[offset, String(value)] as const];
    const group = this.#group;
    this.#theatre.history.note(this.name, {
      type: 'consume',
      log: logOf(topic),
      group,
      from: offset,
      records,
    });
    return String(value);
  }

  /** Commits the offsets of what it has taken, outside any transaction. */
  commitOffsets(): Promise<Told> {
    const consumer = this.#joined();
    return this.#attempt({ type: 'call', method: 'commit offsets' }, () => consumer.commit());
  }

  createTopic(topic: string, partitions: number): Promise<Told> {
    const shape = { mark: this.#theatre.history.position, partitionCount: partitions };
    return this.#attempt({ type: 'create-topic', topic, ...shape }, async () => {
      await this.#client.createTopic(topic, { partitions, replicas: 1 });
    });
  }

  /** For good: its successor is another client. */
  crash(): void {
    this.#fault('crashes', 'bad');
    this.#isDead = true;
    this.#theatre.recorder.unheeded.add(this.name);
    this.#clock.kill();
  }

  /** As in a long pause for garbage collection. It notices nothing. */
  freeze(): void {
    this.#fault('freezes', 'warn');
    this.#clock.pause();
  }

  wake(): void {
    this.#fault('wakes up', 'warn');
    this.#clock.resume();
  }

  #fault(verb: string, tone: 'warn' | 'bad'): void {
    this.#theatre.recorder.add({
      kind: 'fault',
      from: this.name,
      text: `${this.name} ${verb}.`,
      tone,
    });
  }

  #attempt<const Given extends Request>(
    request: Given,
    action: () => Promise<Partial<Operation<Given['type']>> | void>,
  ): Promise<Told> {
    if (this.#isDead) throw new KeelsonError('INVALID_REQUEST', `${this.name} has crashed.`);
    const attempt = this.#theatre.attempt(this.name, request, action);
    this.#pending.add(attempt);
    return attempt.finally(() => this.#pending.delete(attempt));
  }

  #producerFor(topic: string, acks: Acks): Promise<Producer> {
    const key = `${topic} ${acks}`;
    let producer = this.#producers.get(key);
    if (!producer) {
      producer = this.#client.producer(topic, { acks, deliveryTimeoutMs: DELIVERY_TIMEOUT_MS });
      this.#producers.set(key, producer);
      producer.catch(() => this.#producers.delete(key));
    }
    return producer;
  }

  #joined(): Consumer {
    if (this.#consumer) return this.#consumer;
    throw new KeelsonError('INVALID_REQUEST', `${this.name} has joined no group.`);
  }

  #end(): Open {
    const open = this.#open;
    if (!open) throw new KeelsonError('INVALID_REQUEST', `${this.name} has no transaction open.`);
    this.#open = undefined;
    return open;
  }

  async #abandon({ decide, ended }: Open): Promise<void> {
    decide(false);
    await ended.catch(() => {});
  }

  async #finish(): Promise<void> {
    this.#clock.resume();
    if (!this.#isDead) await Promise.all(this.#pending);
  }
}
