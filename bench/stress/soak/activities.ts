/**
 * What the soak's clients do. Each activity checks what it reads against what was acknowledged, and
 * remembers only a count for each partition or a fixed number of keys.
 */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ErrorCode, KeelsonError } from '../../../src/client/index.ts';
import { eventually } from '../../waiting.ts';
import type { Delivery, Dialect, Message } from './dialects.ts';

export interface Scene {
  readonly admin: Client;
  readonly writing: Dialect;
  readonly reading: Dialect;
  /** For this scene's stream. */
  readonly recordsPerSecond: number;
  readonly over: AbortSignal;
  count(what: string, amount?: number): void;
}

const PARTITIONS = [0, 1, 2];
const VALUE_BYTES = 200;
const STREAM_TICK_MS = 500;
const TICK_MS = 1000;
const PRODUCER_LIFE_MS = 10_000;
const MEMBER_LIFE_MS = 20_000;
const TOPIC_LIFE_MS = 15_000;
const ABORT_EVERY = 4;
const LIVE_KEYS = 500;
const NEW_KEYS_PER_TICK = 20;

const valueOf = (number: number) => String(number).padEnd(VALUE_BYTES);

const numbered = (from: number, count: number): Message[] =>
  PARTITIONS.flatMap((partition) =>
    Array.from({ length: count }, (_, at) => ({ partition, key: null, value: valueOf(from + at) })),
  );

const pause = (ms: number, signal: AbortSignal) => sleep(ms, null, { signal }).catch(() => {});

/** Takes a step at each tick of one producer's life. Late steps are made up for. */
async function forOneLife({ over }: Scene, tickMs: number, step: () => Promise<void>) {
  const startMs = performance.now();
  for (let dueMs = tickMs; dueMs <= PRODUCER_LIFE_MS && !over.aborted; dueMs += tickMs) {
    await step();
    await pause(Math.max(0, startMs + dueMs - performance.now()), over);
  }
}

/** Each partition holds the numbers from 0 up. A group may repeat some after a rebalance, and skips none. */
class Numbers {
  readonly #next = PARTITIONS.map(() => 0);
  readonly #lastOffsets = PARTITIONS.map(() => -1);

  readonly deliver = ({ partition, offset, value }: Delivery): void => {
    if (offset <= this.#lastOffsets[partition]!) return;
    const expected = valueOf(this.#next[partition]!++);
    assert.equal(value, expected, `Partition ${partition} has ${value?.trim()} at ${offset}.`);
    this.#lastOffsets[partition] = offset;
  };

  untilRead(count: number): Promise<void> {
    const expected = PARTITIONS.map(() => count);
    return eventually('every record', async () => assert.deepEqual(this.#next, expected));
  }
}

/** A group of two, whose older member is replaced again and again, reads what `write` acknowledges. */
async function readWhile(scene: Scene, topic: string, write: () => Promise<number>) {
  const numbers = new Numbers();
  const done = new AbortController();
  const seat = async (firstLifeMs: number) => {
    for (let lifeMs = firstLifeMs; !done.signal.aborted; lifeMs = MEMBER_LIFE_MS) {
      await scene.reading.consume(topic, topic, numbers.deliver, pause(lifeMs, done.signal));
      scene.count('members');
    }
  };
  const written = write().then((count) => numbers.untilRead(count));
  await Promise.all([
    written.finally(() => done.abort()),
    seat(MEMBER_LIFE_MS / 2),
    seat(MEMBER_LIFE_MS),
  ]);
}

/** A change of controller leaves the outcome open. `done` is how a repeat says that it had happened. */
const surely = (done: ErrorCode, change: () => Promise<unknown>) =>
  eventually('a change to a topic', () =>
    change().catch((error: KeelsonError) => assert.equal(error.code, done, error)),
  );

async function createTopic({ admin, writing }: Scene, name: string, settings = {}) {
  const topic = `${name}-${writing.name}`;
  await surely('TOPIC_EXISTS', () =>
    admin.createTopic(topic, { partitions: PARTITIONS.length, settings }),
  );
  return topic;
}

/** Idempotent producers, under retention by size: about two minutes' worth. */
async function stream(scene: Scene): Promise<void> {
  const perTick = Math.ceil((scene.recordsPerSecond * STREAM_TICK_MS) / 1000 / PARTITIONS.length);
  const segmentBytes = perTick * VALUE_BYTES * (20_000 / STREAM_TICK_MS);
  const settings = { 'segment.bytes': segmentBytes, 'retention.bytes': 6 * segmentBytes };
  const topic = await createTopic(scene, 'stream', settings);
  await readWhile(scene, topic, async () => {
    let count = 0;
    while (!scene.over.aborted) {
      const writer = await scene.writing.openWriter(topic);
      await forOneLife(scene, STREAM_TICK_MS, async () => {
        await writer.write(numbered(count, perTick));
        count += perTick;
        scene.count('records', perTick * PARTITIONS.length);
      });
      await writer.close();
      scene.count('producers');
    }
    return count;
  });
}

/** Commits and aborts, each producer under a new id, with retention by age. */
async function transactions(scene: Scene): Promise<void> {
  const settings = { 'segment.ms': 30_000, 'retention.ms': 180_000 };
  const topic = await createTopic(scene, 'transactions', settings);
  await readWhile(scene, topic, async () => {
    let [begun, committed] = [0, 0];
    while (!scene.over.aborted) {
      const transactor = await scene.writing.openTransactor(topic, `${topic}-${begun}`);
      await forOneLife(scene, TICK_MS, async () => {
        const commits = ++begun % ABORT_EVERY !== 0;
        await transactor.transact(numbered(commits ? committed++ : -1, 1), commits);
        scene.count('transactions');
      });
      await transactor.close();
      scene.count('transactional ids');
    }
    return committed;
  });
}

/** A compacted topic whose keys are written, overwritten and deleted, and never come back. */
async function table(scene: Scene): Promise<void> {
  const settings = {
    'cleanup.policy': 'compact',
    'segment.ms': 20_000,
    'delete.retention.ms': 60_000,
  };
  const topic = await createTopic(scene, 'table', settings);
  const apply = (rows: Map<string, string>, key: string, value: string | null) =>
    value === null ? rows.delete(key) : rows.set(key, value);
  const expected = new Map<string, string>();
  const change = (id: number, value: string | null): Message[] =>
    id < 0 ? [] : [{ partition: id % PARTITIONS.length, key: String(id), value }];
  for (let newest = 0; !scene.over.aborted;) {
    const writer = await scene.writing.openWriter(topic);
    await forOneLife(scene, TICK_MS, async () => {
      const messages = Array.from({ length: NEW_KEYS_PER_TICK }, () => newest++).flatMap((id) => [
        ...change(id, valueOf(id)),
        ...change(id - LIVE_KEYS / 2, valueOf(id)),
        ...change(id - LIVE_KEYS, null),
      ]);
      await writer.write(messages);
      for (const { key, value } of messages) apply(expected, key!, value);
      scene.count('records', messages.length);
    });
    await writer.close();
    scene.count('producers');
    const found = new Map<string, string>();
    for (const partition of PARTITIONS) {
      for await (const records of scene.admin.read(topic, partition, { until: 'end' })) {
        for (const { key, value } of records) apply(found, String(key), value && String(value));
      }
    }
    assert.deepEqual(found, expected);
  }
}

/** Topics that are made, written, read by a new group and deleted. The groups are left to expire. */
async function fleetingTopics(scene: Scene): Promise<void> {
  const recordCount = 10;
  for (let number = 0; !scene.over.aborted; number++) {
    const lived = pause(TOPIC_LIFE_MS, scene.over);
    const topic = await createTopic(scene, `fleeting-${number}`);
    const writer = await scene.writing.openWriter(topic);
    await writer.write(numbered(0, recordCount));
    await writer.close();
    const numbers = new Numbers();
    const read = numbers.untilRead(recordCount);
    await Promise.all([
      read,
      scene.reading.consume(
        topic,
        topic,
        numbers.deliver,
        read.catch(() => {}),
      ),
    ]);
    await lived;
    await surely('UNKNOWN_TOPIC', () => scene.admin.deleteTopic(topic));
    scene.count('topics');
  }
}

export const activities = { stream, transactions, table, 'fleeting topics': fleetingTopics };
