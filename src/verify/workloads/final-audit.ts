import { ofType } from '../history.ts';
import { notYet, type Auditor } from './auditor.ts';
import { readStartOffset } from './readers.ts';
import { logOf, seenRecords, type Target } from './records.ts';
import { describeTopic } from './topic-changer.ts';
import { resultOf } from './recorder.ts';
import type { TopicPlan } from './workload.ts';
import { appendOnce } from './writers.ts';

const MAX_VOTER_SILENCE_MS = 2000;

/** What the cluster must still have. */
export interface Expected {
  /** The gRPC address of each node, by id. */
  readonly nodes: ReadonlyMap<number, string>;
  readonly voters: readonly number[];
}

/** Demands that a healed cluster become whole, and reads back every replica of every partition. */
export class FinalAudit {
  readonly #auditor: Auditor;
  readonly #expected: Expected;
  readonly #planned: ReadonlyMap<string, TopicPlan>;

  constructor(auditor: Auditor, expected: Expected, topics: readonly TopicPlan[]) {
    this.#planned = new Map(topics.map((topic) => [auditor.scoped(topic.name), topic]));
    this.#auditor = auditor;
    this.#expected = expected;
  }

  async areNodesBack(): Promise<boolean> {
    return (await this.#auditor.demand('every node is back', () => this.#nodesBack())) ?? false;
  }

  async readBack(): Promise<void> {
    const auditor = this.#auditor;
    const changed = ofType(auditor.history.operations, 'create-topic');
    for (const topic of new Set(changed.map((creation) => creation.topic))) {
      await describeTopic(auditor, topic, auditor.stub());
    }
    const partitions = await auditor.demand('every topic is described', () => this.#partitions());
    const audits = partitions?.map(({ target, replicas }) => this.#audit(target, replicas));
    await Promise.all(audits ?? []);
  }

  async #nodesBack(): Promise<true> {
    const { client } = this.#auditor;
    const { brokers } = await this.#auditor.stub().call('DescribeCluster', {});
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

  async #partitions() {
    const { client } = this.#auditor;
    const planned = this.#planned;
    const listed = (await client.listTopics())
      .map(({ name }) => name)
      .filter((name) => name.startsWith(this.#auditor.scoped('')));
    // Until a move has ended, a partition lists replicas that are about to go.
    const move = (await client.placement.listMoves()).find(({ topic }) => listed.includes(topic));
    if (move) throw notYet(`A move is under way: ${JSON.stringify(move)}.`);
    const found = [];
    for (const topic of new Set([...planned.keys(), ...listed])) {
      const { id: topicId, partitions } = await client.describeTopic(topic);
      const keyCount = planned.get(topic)?.keyCount;
      for (const { partition, replicas } of partitions) {
        found.push({ target: { topic, topicId, partition, keyCount }, replicas });
      }
    }
    return found;
  }

  async #audit(target: Target, replicas: readonly number[]): Promise<void> {
    const auditor = this.#auditor;
    const log = logOf(target);
    const demand = <Value>(goal: string, attempt: () => Promise<Value>) =>
      auditor.demand(goal, attempt, log);
    const becomeWhole = async () =>
      auditor.isRuined(log) || demand(`${log} is whole`, () => this.#isWhole(target));
    if (!(await becomeWhole()) || !this.#isWorkersTopic(target.topic)) return;
    const endOffset = await demand(`${log} takes a write`, async () => {
      const { offset = 0, values } = resultOf(await appendOnce(auditor, target, {}));
      return offset + values.length;
    });
    if (endOffset === undefined) return;
    for (const node of replicas) {
      await demand(`node ${node} serves ${log}`, () => this.#read(target, node, endOffset));
    }
    // Those reads may have met damage that nothing had noticed.
    await becomeWhole();
  }

  /** The others belong to coordinators and to the client, and the history knows none of their records. */
  #isWorkersTopic(name: string): boolean {
    const created = ofType(this.#auditor.history.operations, 'create-topic').map(
      ({ topic }) => topic,
    );
    const planned = this.#planned.get(name);
    return planned ? !planned.isOpaque : created.includes(name);
  }

  async #isWhole({ topic, partition }: Target): Promise<true> {
    const { partitions } = await this.#auditor.stub().call('DescribeTopic', { topic });
    const { leader, replicas = [], outOfSync = [], copies = [] } = partitions[partition] ?? {};
    // A replica that did not answer is not listed, and has shown nothing.
    const areSound = copies.filter(({ damage }) => damage.length === 0).length === replicas.length;
    if (typeof leader === 'number' && outOfSync.length === 0 && areSound) return true;
    throw notYet(`It stands at ${JSON.stringify(partitions[partition])}.`);
  }

  async #read(target: Target, node: number, endOffset: number): Promise<void> {
    const auditor = this.#auditor;
    const { offset: from = 0 } = resultOf(await readStartOffset(auditor, target));
    const stub = auditor.stub(this.#expected.nodes.get(node));
    const request = { ...target, offset: from, endOffset, fromFollower: true };
    const read = auditor.attempt(
      { type: 'final-read', log: logOf(target), node, from },
      async () => {
        const responses = await stub.collect('Read', request);
        return { records: seenRecords(responses.flatMap(({ records }) => records)) };
      },
    );
    resultOf(await read);
  }
}
