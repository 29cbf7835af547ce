import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ProducerRecord } from '../../src/client/index.ts';
import { quantile } from '../statistics.ts';
import type { Broker } from '../systems/cluster.ts';

export interface Rig {
  readonly brokers: readonly Broker[];
  readonly client: Client;
  readonly scale: number;
}

const WRITE_INTERVAL_MS = 2;

export async function fill(
  client: Client,
  topic: string,
  [from, to]: [number, number],
  recordAt: (offset: number) => ProducerRecord,
): Promise<void> {
  const producer = await client.producer(topic);
  for (let offset = from; offset < to; offset++) {
    if (!producer.write(recordAt(offset))) await producer.ready();
  }
  await producer.close();
}

/** Writes 500 small records a second while `work` runs. Each is timed from when it was due. */
export async function writeLatency(client: Client, topic: string, work: () => Promise<unknown>) {
  const producer = await client.producer(topic);
  const value = Buffer.alloc(200);
  const sent: Promise<number>[] = [];
  const state = { isOver: false };
  const working = work().finally(() => (state.isOver = true));
  for (let dueMs = performance.now(); !state.isOver; await sleep(1)) {
    for (; dueMs <= performance.now(); dueMs += WRITE_INTERVAL_MS) {
      const fromMs = dueMs;
      sent.push(producer.send({ value }).then(() => performance.now() - fromMs));
    }
  }
  await working;
  const latenciesMs = await Promise.all(sent);
  await producer.close();
  return [0.5, 0.99].map((share) => quantile(latenciesMs, share).toFixed(2));
}
