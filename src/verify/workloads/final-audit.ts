import type { TopicDescription } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Clock } from '../../platform/ports.ts';
import { ofType } from '../history.ts';
import { describeTopic } from './topic-changer.ts';
import { logOf, orRefusal, seenRecords, type Target, type Worker } from './worker.ts';
import { appendOnce } from './writers.ts';

const PATIENCE_MS = 60_000;
const RETRY_MS = 250;
const CALL_TIMEOUT_MS = 5000;
const MAX_VOTER_SILENCE_MS = 2000;

/** What the cluster must still have. */
interface Expected {
  /** The gRPC address of each node, by id. */
  readonly nodes: ReadonlyMap<number, string>;
  readonly voters: readonly number[];
  readonly topics: readonly string[];
}

/** Demands progress of a healed cluster, and reads back every replica of every partition. */
export class FinalAudit {
  readonly #worker: Worker;
  readonly #clock: Clock;
  readonly #expected: Expected;

  constructor(worker: Worker, clock: Clock, expected: Expected) {
    this.#worker = worker;
    this.#clock = clock;
    this.#expected = expected;
  }

  async run(): Promise<void> {
    if (!(await this.#demand('every node is back', () => this.#nodesBack()))) return;
    const changed = ofType(this.#worker.history.operations, 'create-topic');
    for (const topic of new Set(changed.map((creation) => creation.topic))) {
      await describeTopic(this.#worker, topic, this.#worker.stub(undefined, CALL_TIMEOUT_MS));
    }
    const topics = await this.#demand('every replica is in sync', () => this.#topicsInSync());
    const audits = (topics ?? []).flatMap(({ name, id, partitions }) =>
      partitions.map(({ partition, replicas }) =>
        this.#audit({ topic: name, topicId: id, partition }, replicas),
      ),
    );
    await Promise.all(audits);
  }

  async #nodesBack(): Promise<true> {
    const { client } = this.#worker;
    const { brokers } = await client.describeCluster();
    for (const id of this.#expected.nodes.keys()) {
      const live = brokers.some((broker) => broker.id === id && !broker.fenced);
      if (!live) throw notYet(`Node ${id} is fenced.`);
    }
    const { voters } = await client.describeQuorum();
    for (const id of [...this.#expected.voters, ...voters.map((voter) => voter.id)]) {
      const silentMs = voters.find((voter) => voter.id === id)?.silentMs ?? Infinity;
      if (silentMs > MAX_VOTER_SILENCE_MS) throw notYet(`Node ${id} does not vote.`);
    }
    return true;
  }

  async #topicsInSync(): Promise<TopicDescription[]> {
    const { client } = this.#worker;
    const listed = (await client.listTopics()).map(({ name }) => name);
    const topics = [];
    for (const name of new Set([...this.#expected.topics, ...listed])) {
      const topic = await client.describeTopic(name);
      const behind = topic.partitions.find(
        (one) => one.leader === null || one.outOfSync.length > 0,
      );
      if (behind) throw notYet(`Topic ${name} has ${JSON.stringify(behind)}.`);
      topics.push(topic);
    }
    return topics;
  }

  async #audit(target: Target, replicas: readonly number[]): Promise<void> {
    const worker = this.#worker;
    const log = logOf(target);
    const endOffset = await this.#demand(`${log} takes a write`, async () => {
      const stub = worker.stub(undefined, CALL_TIMEOUT_MS);
      const { offset, values, message = '' } = await appendOnce(worker, target, { stub });
      if (offset === undefined) throw notYet(message);
      return offset + values.length;
    });
    if (endOffset === undefined) return;
    const request = { ...target, offset: 0, endOffset, fromFollower: true };
    for (const node of replicas) {
      const stub = worker.stub(this.#expected.nodes.get(node), CALL_TIMEOUT_MS);
      await this.#demand(`node ${node} serves ${log}`, async () => {
        const read = await worker.attempt({ type: 'final-read', log, node }, async () => {
          const responses = await stub.collect('Read', request);
          return { records: seenRecords(responses.flatMap(({ records }) => records)) };
        });
        if (read.outcome !== 'ok') throw notYet(read.message ?? '');
      });
    }
  }

  /** Tries until it succeeds or patience runs out, and notes which in the history. */
  async #demand<Value>(goal: string, attempt: () => Promise<Value>): Promise<Value | undefined> {
    const { history, name } = this.#worker;
    const operation = history.invoke(name, { type: 'progress', goal });
    const deadlineMs = this.#clock.monotonicMs() + PATIENCE_MS;
    for (;;) {
      const result = await orRefusal(attempt());
      if (!(result instanceof KeelsonError)) {
        history.succeed(operation);
        return result;
      }
      if (this.#clock.monotonicMs() > deadlineMs) {
        history.fail(operation, result);
        return undefined;
      }
      await new Promise<void>((resolve) => this.#clock.setTimeout(resolve, RETRY_MS));
    }
  }
}

const notYet = (why: string) => new KeelsonError('TIMED_OUT', why);
