/** Pre-encoded requests at a set rate, however slowly they are answered. Each is timed from when it was due. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Shape } from '../load.ts';
import { quantile } from '../statistics.ts';
import type { Content, Topic } from '../topic.ts';
import type { Connection } from '../wire/protocol.ts';

interface Sender {
  readonly connection: Connection;
  readonly partition: number;
  readonly request: Buffer;
  /** Of every request so far. */
  readonly dueMs: number[];
  answeredCount: number;
}

export interface Stretch {
  /** Requests answered a second. */
  readonly rate: number;
  readonly medianMs: number;
  readonly p99Ms: number;
}

/** Its shape has one batch in a request, and at least a connection for each partition. */
export class OpenLoad implements Disposable {
  readonly #topic: Topic;
  readonly #shape: Shape;
  readonly #content: Content;
  readonly #senders: Sender[];
  #sentCount = 0;
  #latenciesMs: number[] = [];
  #failure: Error | undefined;

  constructor(topic: Topic, shape: Shape) {
    this.#topic = topic;
    this.#shape = shape;
    this.#content = (partition, offset) =>
      Buffer.alloc(shape.recordBytes, `${partition}:${offset % shape.recordsPerBatch} `);
    this.#senders = Array.from({ length: shape.connections }, (_, index) =>
      this.#connect(index % shape.partitions),
    );
  }

  get unansweredCount(): number {
    return this.#senders.reduce((left, each) => left - each.answeredCount, this.#sentCount);
  }

  /** How long the oldest unanswered request has been due. */
  get lagMs(): number {
    const nowMs = performance.now();
    return Math.max(
      ...this.#senders.map((each) => nowMs - (each.dueMs[each.answeredCount] ?? nowMs)),
    );
  }

  /** Offers `rate` requests a second until `isOver` says so. Rejects if one fails. */
  async offer(rate: number, isOver: (seconds: number) => boolean): Promise<Stretch> {
    const startMs = performance.now();
    const seconds = () => (performance.now() - startMs) / 1000;
    const latenciesMs = (this.#latenciesMs = []);
    for (let dueMs = startMs; !isOver(seconds()); await sleep(1)) {
      if (this.#failure) throw this.#failure;
      for (const nowMs = performance.now(); dueMs <= nowMs; dueMs += 1000 / rate) {
        const sender = this.#senders[this.#sentCount++ % this.#senders.length]!;
        sender.dueMs.push(dueMs);
        sender.connection.send(sender.request);
      }
    }
    return {
      rate: latenciesMs.length / seconds(),
      medianMs: quantile(latenciesMs, 0.5),
      p99Ms: quantile(latenciesMs, 0.99),
    };
  }

  /** Waits for every answer, and checks that the topic holds each request once. */
  async check(): Promise<void> {
    while (this.unansweredCount > 0 && !this.#failure) await sleep(10);
    if (this.#failure) throw this.#failure;
    const endOffsets = this.#topic.partitions.map(() => 0);
    for (const { partition, answeredCount } of this.#senders) {
      endOffsets[partition]! += answeredCount * this.#shape.recordsPerBatch;
    }
    await this.#topic.expect(endOffsets, this.#content);
  }

  [Symbol.dispose](): void {
    for (const { connection } of this.#senders) connection.close();
  }

  #connect(partition: number): Sender {
    const topic = this.#topic;
    const connection = topic.cluster.protocol.connect(topic.leaders[partition]!, {
      acknowledged: () =>
        this.#latenciesMs.push(performance.now() - sender.dueMs[sender.answeredCount++]!),
      failed: (error) => (this.#failure ??= error),
    });
    const request = topic.request([partition], this.#shape.recordsPerBatch, this.#content);
    const sender: Sender = { connection, partition, request, dueMs: [], answeredCount: 0 };
    return sender;
  }
}
