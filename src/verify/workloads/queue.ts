/** Jepsen's workload for Kafka: clients that assign or subscribe, send, poll, mix both in transactions, and crash. */
import { KeelsonError } from '../../model/errors.ts';
import type { QueueStep } from '../history-queue.ts';
import type { SeenRecord } from '../history.ts';
import { coordinatorSettings } from './groups.ts';
import { keelsonQueueClient } from './keelson-queue-client.ts';
import type { Pace } from './pace.ts';
import type { OpenQueueClient, QueueClient, QueueSend } from './queue-client.ts';
import { orRefusal, type Recorder } from './recorder.ts';
import { logOf, type Target } from './records.ts';
import { fenceProducers } from './transactions.ts';
import type { Role, Workload } from './workload.ts';

const CRASH_CHANCE = 0.02;
const MOVE_CHANCE = 0.05;
const ABORT_CHANCE = 0.08;
const MAX_STEPS = 4;

interface QueueOptions {
  /** Begins the names of its group and its transactional id. */
  readonly prefix: string;
  readonly transactions: boolean;
}

class QueueUser {
  readonly #recorder: Recorder;
  readonly #targets: ReadonlyMap<string, Target>;
  readonly #pace: Pace;
  readonly #options: QueueOptions;
  /** By log: the offset after the last record that it polled. */
  readonly #reached = new Map<string, number>();
  #values = 0;

  constructor(recorder: Recorder, targets: readonly Target[], pace: Pace, options: QueueOptions) {
    this.#recorder = recorder;
    this.#targets = new Map(targets.map((target) => [logOf(target), target]));
    this.#pace = pace;
    this.#options = options;
  }

  /** Until an operation fails, it chooses to crash, or the faults end. */
  async use(client: QueueClient): Promise<void> {
    const { random } = this.#recorder;
    let operation: { outcome: string } = await this.#move(client);
    while (
      operation.outcome === 'ok' &&
      (await this.#pace.next()) &&
      !random.chance(CRASH_CHANCE)
    ) {
      operation = await (random.chance(MOVE_CHANCE) ? this.#move(client) : this.#work(client));
    }
  }

  #move(client: QueueClient) {
    const recorder = this.#recorder;
    const { random } = recorder;
    const all = [...this.#targets.values()];
    const chosen = random.shuffle(all).slice(0, random.integer(1, all.length));
    if (random.chance(0.5)) {
      const topics = [...new Set(chosen.map(({ topic }) => topic))];
      const logs = all.filter(({ topic }) => topics.includes(topic)).map(logOf);
      return recorder.attempt({ type: 'subscribe', logs }, () =>
        client.subscribe(`${this.#options.prefix}queue`, topics),
      );
    }
    const positions = chosen.map((target) => ({
      target,
      offset: Math.max(0, (this.#reached.get(logOf(target)) ?? 0) - random.pick([0, 0, 10])),
    }));
    return recorder.attempt({ type: 'assign', logs: chosen.map(logOf), seeks: true }, () =>
      client.assign(positions),
    );
  }

  #work(client: QueueClient) {
    const recorder = this.#recorder;
    const { random, name } = recorder;
    const { transactions } = this.#options;
    const logs = [...this.#targets.keys()];
    const steps = Array.from(
      { length: transactions ? random.integer(1, MAX_STEPS) : 1 },
      (): QueueStep =>
        random.chance(0.5)
          ? { type: 'send', log: random.pick(logs), value: `${name}:${this.#values++}` }
          : { type: 'poll' },
    );
    const kind = steps[0]!.type;
    const type = steps.every((step) => step.type === kind) ? kind : 'txn';
    const take = async (send: QueueSend) => {
      for (const step of steps) {
        if (step.type === 'poll') step.records = await this.#poll(client);
        else {
          const offset = await send(this.#targets.get(step.log)!, step.value);
          if (offset !== undefined) step.offset = offset;
        }
      }
    };
    if (!transactions) return recorder.attempt({ type, steps }, () => take(client.send));
    return recorder.attempt({ type, steps }, () =>
      client.transact(async (send) => {
        await take(send);
        if (random.chance(ABORT_CHANCE)) {
          throw new KeelsonError('TRANSACTION_ABORTED', 'The client thought better.', 'failed');
        }
        this.#pace.announceCommit();
      }),
    );
  }

  async #poll(client: QueueClient): Promise<Record<string, SeenRecord[]>> {
    const targets = [...this.#targets];
    const records: Record<string, SeenRecord[]> = {};
    for (const { topic, partition, offset, value } of await client.poll()) {
      const [log] = targets.find(([, one]) => one.topic === topic && one.partition === partition)!;
      (records[log] ??= []).push([offset, value]);
      this.#reached.set(log, offset + 1);
    }
    return records;
  }
}

/** It needs nothing of Keelson's, so it can drive any system for which there is a `QueueClient`. */
export const queueRole =
  (open: OpenQueueClient, options: QueueOptions) =>
  async (recorder: Recorder, targets: readonly Target[], pace: Pace): Promise<void> => {
    const { history, name } = recorder;
    const user = new QueueUser(recorder, targets, pace, options);
    const transactionalId = options.transactions ? options.prefix + name : undefined;
    for (let life = 1; await pace.next(); life++) {
      const start =
        transactionalId === undefined
          ? undefined
          : history.invoke(name, {
              type: 'start-producer',
              transactionalId,
              instance: `${name}-${life}`,
            });
      const client = await orRefusal(open(transactionalId));
      if (client instanceof KeelsonError) {
        if (start) history.fail(start, client);
        continue;
      }
      if (start) history.end(start);
      await user.use(client).finally(() => client.close());
      history.note(name, { type: 'crash' });
    }
  };

const onKeelson =
  (transactions: boolean): Role =>
  (worker, targets, pace) =>
    queueRole(keelsonQueueClient(worker), { prefix: worker.scoped(''), transactions })(
      worker,
      targets,
      pace,
    );

export const queueWorkload: Workload = {
  name: 'queue',
  quota: { faults: 8, acknowledged: 200, byType: { send: 40, poll: 40, txn: 15 } },
  rarePaths: [
    'transaction.decision-inherited',
    'transaction.markers-retried',
    'producer.duplicate',
  ],
  settings: coordinatorSettings,
  topics: (random, drawReplicaCount) =>
    ['north', 'south'].map((name) => ({
      name,
      partitions: random.integer(1, 2),
      replicas: drawReplicaCount(),
    })),
  cast() {
    const [plain, mixing] = [onKeelson(false), onKeelson(true)];
    return {
      roles: {
        plainA: plain,
        plainB: plain,
        plainC: plain,
        plainD: plain,
        txnA: mixing,
        txnB: mixing,
        txnC: mixing,
      },
      settle: fenceProducers,
    };
  },
};
