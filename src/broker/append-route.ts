import { failure, type Failure, type Reply, type Result } from '../model/errors.ts';
import type { Appended, AppendRequest } from '../model/operations.ts';
import type { Clock } from '../platform/ports.ts';
import type { PartitionServer } from './local-partitions.ts';
import { isPassing, type Retries } from './retries.ts';

interface Write {
  readonly order: number;
  readonly request: AppendRequest;
  readonly deadlineMs: number;
  readonly reply: Reply<Appended>;
  refusal?: Failure;
}

const stillWaiting = failure('NOT_LEADER', 'The partition is changing its leader.');

/**
 * Takes this node's writes to one partition's leader, wherever that is, and keeps them in order.
 * Many may be in flight, but only to one place; after a refusal, none leaves until all are back.
 */
export class AppendRoute {
  readonly #locate: () => PartitionServer | Failure;
  readonly #retries: Retries;
  readonly #clock: Clock;
  #waiting: Write[] = [];
  #server: PartitionServer | undefined;
  #inFlight = 0;
  #lastOrder = 0;
  /** The last write that was, or may have been, appended. */
  #lastTaken = 0;
  #isPaused = false;

  constructor(locate: () => PartitionServer | Failure, retries: Retries, clock: Clock) {
    this.#locate = locate;
    this.#retries = retries;
    this.#clock = clock;
  }

  append(request: AppendRequest, deadlineMs: number, reply: Reply<Appended>): void {
    const write = { order: ++this.#lastOrder, request, deadlineMs, reply };
    if (this.#isPaused) this.#park(write);
    else this.#send(write);
  }

  #send(write: Write): void {
    const server = this.#locate();
    if ('ok' in server) return this.#refused(write, server);
    if (this.#inFlight > 0 && server !== this.#server) return this.#park(write);
    this.#server = server;
    this.#inFlight++;
    server.append(write.request, write.deadlineMs, (result) => this.#answered(write, result));
  }

  #answered(write: Write, result: Result<Appended>): void {
    this.#inFlight--;
    if (!result.ok && result.outcome === 'failed') return this.#refused(write, result);
    this.#lastTaken = Math.max(this.#lastTaken, write.order);
    write.reply(result);
  }

  #refused(write: Write, refusal: Failure): void {
    if (!isPassing(refusal)) return write.reply(refusal);
    write.refusal = refusal;
    this.#park(write);
  }

  #park(write: Write): void {
    if (this.#retries.isClosed) return write.reply(write.refusal ?? stillWaiting);
    this.#waiting.push(write);
    this.#isPaused = true;
    this.#retries.add(this.#resume);
  }

  readonly #resume = (): void => {
    const nowMs = this.#retries.isClosed ? Infinity : this.#clock.monotonicMs();
    const writes = this.#waiting.sort((a, b) => a.order - b.order);
    const cause = writes.find(({ refusal }) => refusal)?.refusal ?? stillWaiting;
    // One that a later write has overtaken cannot be retried without changing their order.
    const isOver = ({ deadlineMs, order }: Write) => deadlineMs <= nowMs || order < this.#lastTaken;
    const over = writes.filter(isOver);
    const ready = writes.filter((write) => !isOver(write));
    this.#waiting = [];
    this.#isPaused = this.#inFlight > 0;
    if (this.#isPaused) this.#retries.add(this.#resume);
    for (const write of ready) {
      if (this.#isPaused) this.#waiting.push(write);
      else this.#send(write);
    }
    for (const write of over) write.reply(write.refusal ?? cause);
  };
}
