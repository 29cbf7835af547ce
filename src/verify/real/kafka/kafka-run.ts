/** Jepsen's queue workload on any cluster that speaks Kafka's protocol. */
import type { Admin, Cluster } from 'kafkajs';
import { KeelsonError } from '../../../model/errors.ts';
import type { SeenRecord } from '../../history.ts';
import type { RunResult } from '../../report/run-result.ts';
import type { SeededRandom } from '../../simulator/seeded-random.ts';
import { Auditor, notYet } from '../../workloads/auditor.ts';
import { queueRole, queueWorkload } from '../../workloads/queue.ts';
import { orRefusal, Recorder, resultOf } from '../../workloads/recorder.ts';
import { logOf, type Target } from '../../workloads/records.ts';
import { dealRoles } from '../../workloads/workload-run.ts';
import { cleanUp } from '../cluster-run.ts';
import {
  chooseFaults,
  conduct,
  newPrefix,
  refusal,
  type Aftermath,
  type RunOptions,
  type Subject,
} from '../conduct.ts';
import { victimAmong } from '../keelson-aim.ts';
import type { AimName, RealFault } from '../nemesis.ts';
import type { RealStage } from '../real-stage.ts';
import {
  connectionTo,
  guarded,
  openConsumer,
  type Connection,
  type KafkaAddress,
} from './connection.ts';
import { fetchFrom } from './fetcher.ts';
import { KafkaQueueClient } from './kafka-queue-client.ts';

const PARTITIONS = 3;
const TOPICS = ['north', 'south'];

/** Each role says whether it uses transactions. */
const kafkaWorkloads = {
  log: {
    quota: { faults: 1, acknowledged: 200, byType: { send: 40, poll: 40 } },
    roles: { plainA: false, plainB: false, plainC: false, plainD: false },
  },
  queue: {
    quota: queueWorkload.quota,
    roles: { plainA: false, plainB: false, txnA: true, txnB: true, txnC: true },
  },
};

type KafkaWorkloadName = keyof typeof kafkaWorkloads;

export interface KafkaRunOptions extends RunOptions, KafkaAddress {
  /** The default is `log`, which has no transactions. */
  readonly workload?: KafkaWorkloadName | undefined;
  /** Of the sends outside transactions. Either way, a send that is acknowledged must last. */
  readonly acks?: 'all' | 'leader' | undefined;
}

export function kafkaWorkloadsNamed(names: readonly string[]): KafkaWorkloadName[] {
  const all = Object.keys(kafkaWorkloads) as KafkaWorkloadName[];
  const unknown = names.find((name) => name !== 'all' && !Object.hasOwn(kafkaWorkloads, name));
  if (unknown === undefined)
    return all.filter((name) => names.includes(name) || names.includes('all'));
  throw refusal(
    `Kafka’s protocol has no workload "${unknown}". Choose from ${all.join(', ')} and all.`,
  );
}

/** Runs a workload on a cluster that exists already, through KafkaJS. Its only faults are `ownFaults`. */
export function runOnKafka(options: KafkaRunOptions): Promise<RunResult> {
  return conduct(
    options,
    async (stage) => new KafkaSubject(stage, await connectionTo(options), options),
  );
}

class KafkaSubject implements Subject {
  readonly kind = 'kafka';
  readonly overlap = 1;
  readonly workload;
  readonly faults: ReadonlyMap<string, RealFault>;
  readonly #stage: RealStage;
  readonly #connection: Connection;
  readonly #options: KafkaRunOptions;
  readonly #prefix = newPrefix();
  readonly #admin: Admin;
  readonly #cluster: Cluster;
  readonly #parts: [name: string, usesTransactions: boolean][];
  readonly #targets: Target[];
  readonly #clients = new Set<KafkaQueueClient>();
  #brokers = new Map<number, string>();
  #ended: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(stage: RealStage, connection: Connection, options: KafkaRunOptions) {
    const [name = 'log'] = kafkaWorkloadsNamed([options.workload ?? 'log']);
    this.workload = { name, quota: kafkaWorkloads[name].quota };
    this.faults = chooseFaults(options.ownFaults ?? {}, options.faults);
    this.#stage = stage;
    this.#connection = connection;
    this.#options = options;
    this.#admin = connection.kafka.admin();
    ({ cluster: this.#cluster } = openConsumer(connection, { groupId: 'never-joined' }));
    this.#parts = dealRoles(kafkaWorkloads[name].roles, options.concurrency ?? 1);
    this.#targets = TOPICS.flatMap((topic) =>
      Array.from({ length: PARTITIONS }, (_, partition) => ({
        topic: this.#prefix + topic,
        topicId: 'kafka',
        partition,
      })),
    );
  }

  async start() {
    await guarded(this.#createTopics(), 'failed');
    const { history, random, pace } = this.#stage;
    const plays = this.#parts.map(([name, transactions]) => {
      const role = queueRole((id) => this.#open(this.#options.acks, id), {
        prefix: this.#prefix,
        transactions,
      });
      return role(new Recorder(name, history, random.fork()), this.#targets, pace);
    });
    return { ended: (this.#ended = Promise.all(plays)) };
  }

  async aim(aim: AimName, random: SeededRandom) {
    const holder = await orRefusal(guarded(this.#findHolder(aim, random)));
    return victimAmong(
      this.#brokers,
      holder instanceof KeelsonError ? undefined : holder,
      aim,
      random,
    );
  }

  async finish(): Promise<void> {
    const stage = this.#stage;
    stage.pace.enter('over');
    await this.#ended;
    // Only its demands and its history are used, and so it never connects.
    const auditor = new Auditor(
      'audit',
      stage.hostAt({ bootstrap: [...this.#brokers.values()] }),
      stage.history,
    );
    // A commit that straggles must not land between the final reads of two partitions.
    for (const [name] of this.#parts.filter(([, transactions]) => transactions)) {
      const id = this.#prefix + name;
      await auditor.demand(`${id} starts again`, async () => (await this.#open('all', id)).close());
    }
    for (const target of this.#targets) await this.#readBack(auditor, target);
  }

  async close(): Promise<Aftermath> {
    this.#isClosed = true;
    await Promise.all([...this.#clients].map((client) => client.close()));
    const brokers = this.#brokers.size;
    const remove = () => guarded(this.#removeOwn());
    const cleanup = brokers > 0 ? await cleanUp(this.#prefix, remove) : 'Nothing was made.';
    await Promise.allSettled([this.#admin.disconnect(), this.#cluster.disconnect()]);
    return { facts: { brokers, acks: this.#options.acks === 'leader' ? 1 : 'all', cleanup } };
  }

  async #createTopics(): Promise<void> {
    await this.#admin.connect();
    await this.#cluster.connect();
    const { brokers } = await this.#admin.describeCluster();
    this.#brokers = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, `${host}:${port}`]));
    const replicationFactor = Math.min(3, brokers.length);
    // Kafka's default of 1 lets acks=all mean one copy.
    const configEntries = [
      { name: 'min.insync.replicas', value: replicationFactor === 3 ? '2' : '1' },
    ];
    const shape = { numPartitions: PARTITIONS, replicationFactor, configEntries };
    const topics = TOPICS.map((name) => ({ topic: this.#prefix + name, ...shape }));
    // Its own wait gives up if the broker that it asks has not heard of the topics yet.
    await this.#admin.createTopics({ topics, waitForLeaders: false });
  }

  async #open(acks: KafkaRunOptions['acks'], transactionalId?: string): Promise<KafkaQueueClient> {
    if (this.#isClosed) throw new KeelsonError('UNAVAILABLE', 'The run is over.');
    const client = new KafkaQueueClient(
      this.#connection,
      acks ?? 'all',
      transactionalId,
      this.#clients,
    );
    await client.connect(transactionalId !== undefined).catch(async (error: unknown) => {
      await client.close();
      throw error;
    });
    return client;
  }

  async #findHolder(aim: AimName, random: SeededRandom): Promise<number | undefined> {
    const cluster = this.#cluster;
    if (aim === 'random') return undefined;
    if (aim === 'controller') return (await this.#admin.describeCluster()).controller ?? undefined;
    if (aim === 'coordinator') {
      const { coordinator } = await cluster.findGroupCoordinatorMetadata({
        groupId: `${this.#prefix}queue`,
      });
      return coordinator.nodeId;
    }
    const { topic, partition } = random.pick(this.#targets);
    await this.#refresh(topic);
    return cluster.findTopicPartitionMetadata(topic).find((one) => one.partitionId === partition)
      ?.leader;
  }

  async #refresh(topic: string): Promise<void> {
    await this.#cluster.addTargetTopic(topic);
    await this.#cluster.refreshMetadata();
  }

  /** Reads the leader's log, from its start to a last write. */
  async #readBack(auditor: Auditor, target: Target): Promise<void> {
    const log = logOf(target);
    let attempts = 0;
    const lastOffset = await auditor.demand(`${log} takes a write`, async () => {
      const client = await this.#open('all');
      const value = `last:${attempts++}`;
      const write = auditor.attempt(
        { type: 'append', log, acks: 'all', values: [value] },
        async () => ({
          offset: await client.send(target, value),
        }),
      );
      return resultOf(await write.finally(() => client.close())).offset;
    });
    if (lastOffset === undefined) return;
    const readAll = async () => {
      const position = { ...target, offset: 0 };
      const records: SeenRecord[] = [];
      await guarded(this.#refresh(target.topic));
      for (let from = 0; from <= lastOffset; from = position.offset) {
        const fetched = await guarded(fetchFrom(this.#cluster, [position]));
        for (const { offset, value } of fetched) records.push([offset, value]);
        if (position.offset === from) throw notYet(`Committed records end at offset ${from}.`);
      }
      return { records };
    };
    await auditor.demand(`${log} is read to its end`, async () =>
      resultOf(await auditor.attempt({ type: 'final-read', log }, readAll)),
    );
  }

  /** A transactional id cannot be deleted, and expires. */
  async #removeOwn(): Promise<void> {
    const admin = this.#admin;
    const isOwn = (name: string) => name.startsWith(this.#prefix);
    const topics = (await admin.listTopics()).filter(isOwn);
    if (topics.length > 0) await admin.deleteTopics({ topics });
    const groups = (await admin.listGroups()).groups.map(({ groupId }) => groupId).filter(isOwn);
    if (groups.length > 0) await admin.deleteGroups(groups);
  }
}
