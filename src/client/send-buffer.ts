import { failure, KeelsonError, type Failure } from '../model/errors.ts';
import { Accumulator } from './accumulator.ts';
import { notify } from './callbacks.ts';
import { cancelled, onAbort } from './cancellation.ts';
import { describeTopic } from './descriptions.ts';
import { NO_OFFSET } from './inputs.ts';
import { clientClosed, type Nodes } from './nodes.ts';
import { behindFailure, type Batch, type Identity } from './partition-queue.ts';
import type { ProducerSettings } from './producer-options.ts';
import type { PreparedRecord } from './record-preparer.ts';
import { Routes } from './routes.ts';

/** A record that is in no batch yet, because the buffer is full or its topic is being looked up. */
interface Waiting {
  readonly prepared: PreparedRecord;
  readonly recordNumber: number;
  /** Infinite for a record that was written: it needs no room, and nobody waits for its outcome. */
  readonly deadlineMs: number;
  next: Waiting | undefined;
  /** Whether it has been taken or refused. It leaves the line only from the head. */
  isDecided: boolean;
  onLeft?: () => void;
}

const NO_PARTITION = -1;

/**
 * A producer's unsettled records, for all of its topics, within its memory limit and in the order
 * given. Once a record has failed for good nothing new is sent until `restart`.
 */
export class SendBuffer {
  readonly #nodes: Nodes;
  readonly #settings: ProducerSettings;
  readonly #accumulators = new Map<string, Accumulator>();
  readonly #lookups = new Map<string, Promise<Accumulator>>();
  readonly #onRoom: (() => void)[] = [];
  readonly #withdraw: () => void;
  #identity: Identity | undefined;
  #first: Waiting | undefined;
  #last: Waiting | undefined;
  #timer: unknown;
  #nextRecordNumber = 0;
  #unsettledBytes = 0;
  #failure: KeelsonError | undefined;
  #stopped: Failure | undefined;

  constructor(nodes: Nodes, settings: ProducerSettings) {
    this.#nodes = nodes;
    this.#settings = settings;
    this.#stopped = nodes.interruption();
    this.#withdraw = nodes.onClose(() => this.stop(clientClosed));
  }

  get identity(): Identity | undefined {
    return this.#identity;
  }

  get failure(): KeelsonError | undefined {
    return this.#failure;
  }

  get stopped(): Failure | undefined {
    return this.#stopped;
  }

  get isEmpty(): boolean {
    return !this.#first && this.#unsettledBytes === 0;
  }

  get hasRoom(): boolean {
    return !this.#first && this.#unsettledBytes <= this.#settings.bufferBytes;
  }

  /** Looks the topic up, the first time. */
  async accumulatorOf(topic: string): Promise<Accumulator> {
    let lookup = this.#accumulators.get(topic) ?? this.#lookups.get(topic);
    if (!lookup) this.#lookups.set(topic, (lookup = this.#lookUp(topic)));
    return lookup;
  }

  /** Once it is empty: looks each topic up afresh, if the error may come of a change to one. */
  forgetTopicsAfter({ code }: KeelsonError): void {
    if (!['UNKNOWN_TOPIC', 'UNKNOWN_PARTITION', 'RECORD_TOO_LARGE'].includes(code)) return;
    for (const { sender } of this.#accumulators.values()) sender.stop(clientClosed);
    this.#accumulators.clear();
  }

  /** Takes the record even if the buffer is full. Throws if its partition does not exist. */
  write(prepared: PreparedRecord): void {
    const accumulator = !this.#first && this.#accumulators.get(prepared.topic);
    if (accumulator) this.#take(accumulator, prepared, this.#nextRecordNumber);
    else this.#wait(prepared, Infinity);
    this.#nextRecordNumber++;
  }

  /** The record waits for room, up to `maxBlockMs`. Its listener hears what became of it. */
  send(prepared: PreparedRecord, signal?: AbortSignal): void {
    if (!this.#first && this.#fits(prepared) && this.#accumulators.has(prepared.topic)) {
      try {
        return this.write(prepared);
      } catch (error) {
        return prepared.listener?.(error as KeelsonError);
      }
    }
    const deadlineMs = this.#nodes.ports.clock.monotonicMs() + this.#settings.maxBlockMs;
    const waiting = this.#wait(prepared, deadlineMs);
    this.#nextRecordNumber++;
    if (signal) {
      waiting.onLeft = onAbort(signal, () => {
        this.#refuse(waiting, KeelsonError.from(cancelled));
        this.#advance();
      });
    }
  }

  async ready(): Promise<void> {
    if (this.hasRoom) return;
    this.#stopLingering();
    await new Promise<void>((resolve) => this.#onRoom.push(resolve));
  }

  /** Resolves when every record so far has its outcome. */
  async drain(): Promise<void> {
    const last = this.#last;
    if (last) {
      const earlier = last.onLeft;
      await new Promise<void>((resolve) => (last.onLeft = () => resolve(earlier?.())));
    }
    const settling = [...this.#accumulators.values()].flatMap(({ sender }) => sender.hurry());
    await Promise.all(
      settling.map(({ onSettled }) => new Promise<void>((done) => onSettled.push(done))),
    );
  }

  /** Once it is empty: forgets any failure, and carries on under this identity. */
  restart(identity: Identity | undefined): void {
    if (this.#stopped) return;
    if (this.#failure) this.forgetTopicsAfter(this.#failure);
    for (const accumulator of this.#accumulators.values()) accumulator.restart();
    this.#identity = identity;
    this.#failure = undefined;
  }

  /** Fails every record that has not been sent, now and until `restart`. */
  fail(error: KeelsonError): void {
    if (this.#failure) return;
    this.#failure = error;
    const reason = this.#stopped ?? behindFailure(error);
    for (const { sender } of this.#accumulators.values()) sender.refuse(reason);
  }

  /** Fails everything, now and later, and lets go of the streams. */
  stop(reason: Failure): void {
    this.#stopped ??= reason;
    this.#withdraw();
    for (const { sender } of this.#accumulators.values()) sender.stop(this.#stopped);
    this.#advance();
  }

  async #lookUp(topic: string): Promise<Accumulator> {
    try {
      const routes = new Routes(this.#nodes, await describeTopic(this.#nodes, topic));
      const accumulator = new Accumulator(this.#nodes, routes, this.#settings, this.#settled);
      accumulator.sender.refuse(this.#stopped ?? (this.#failure && behindFailure(this.#failure)));
      this.#accumulators.set(topic, accumulator);
      return accumulator;
    } finally {
      this.#lookups.delete(topic);
    }
  }

  #fits({ bytes }: PreparedRecord): boolean {
    return this.#unsettledBytes === 0 || this.#unsettledBytes + bytes <= this.#settings.bufferBytes;
  }

  #take(accumulator: Accumulator, prepared: PreparedRecord, recordNumber: number): void {
    accumulator.add(prepared, recordNumber, this.#identity);
    this.#unsettledBytes += prepared.bytes;
  }

  #wait(prepared: PreparedRecord, deadlineMs: number): Waiting {
    const recordNumber = this.#nextRecordNumber;
    const waiting: Waiting = {
      prepared,
      recordNumber,
      deadlineMs,
      next: undefined,
      isDecided: false,
    };
    if (this.#first) this.#last!.next = waiting;
    else {
      this.#first = waiting;
      this.#nodes.ports.clock.defer(this.#advance);
    }
    const { topic } = prepared;
    if (!this.#accumulators.has(topic) && !this.#lookups.has(topic) && !this.#stopped) {
      this.accumulatorOf(topic).then(this.#advance, (error: KeelsonError) => {
        for (let each = this.#first; each; each = each.next) {
          if (each.prepared.topic === topic) this.#refuse(each, error);
        }
        this.#advance();
      });
    }
    return (this.#last = waiting);
  }

  /** Lets records leave the head of the line, until one has to stay. */
  readonly #advance = (): void => {
    const { clock } = this.#nodes.ports;
    const nowMs = clock.monotonicMs();
    for (let head; (head = this.#first) && (head.isDecided || this.#decide(head, nowMs));) {
      // A listener that heard of its refusal may have moved the line on already.
      if (this.#first === head) this.#first = head.next;
      head.onLeft?.();
    }
    clock.clearTimeout(this.#timer);
    if (this.#first) {
      const waitMs = Math.ceil(this.#first.deadlineMs - nowMs);
      if (waitMs < Infinity) this.#timer = clock.setTimeout(this.#advance, waitMs);
      return this.#stopLingering();
    }
    this.#last = undefined;
    if (this.hasRoom) for (const resolve of this.#onRoom.splice(0)) resolve();
  };

  #decide(waiting: Waiting, nowMs: number): boolean {
    const { prepared, recordNumber, deadlineMs } = waiting;
    const accumulator = this.#accumulators.get(prepared.topic);
    try {
      if (this.#stopped) throw KeelsonError.from(this.#stopped);
      if (accumulator && (deadlineMs === Infinity || this.#fits(prepared))) {
        this.#take(accumulator, prepared, recordNumber);
        waiting.isDecided = true;
      } else if (nowMs >= deadlineMs) throw KeelsonError.from(this.#blocked(Boolean(accumulator)));
    } catch (error) {
      this.#refuse(waiting, error as KeelsonError);
    }
    return waiting.isDecided;
  }

  #blocked(topicIsKnown: boolean): Failure {
    const { bufferBytes, maxBlockMs } = this.#settings;
    const what = topicIsKnown
      ? `room in the buffer of ${bufferBytes} bytes`
      : 'its topic’s leaders';
    return failure('TIMED_OUT', `The record waited ${maxBlockMs} ms (maxBlockMs) for ${what}.`);
  }

  /** The sender of a record hears of its refusal. For one that was written, it is a gap. */
  #refuse(waiting: Waiting, error: KeelsonError): void {
    if (waiting.isDecided) return;
    waiting.isDecided = true;
    if (waiting.deadlineMs === Infinity) this.fail(error);
    const { topic, listener } = waiting.prepared;
    const recordNumbers = [waiting.recordNumber];
    listener?.(error);
    const outcome = { topic, partition: NO_PARTITION, recordNumbers, offset: NO_OFFSET, error };
    notify(this.#settings.onOutcome, outcome);
  }

  #stopLingering(): void {
    if (this.#settings.lingerMs === 0) return;
    for (const { sender } of this.#accumulators.values()) sender.hurry();
  }

  readonly #settled = (batch: Batch): void => {
    const outcome = batch.outcome!;
    const { topic, partition, offset, error } = outcome;
    this.#unsettledBytes -= batch.bytes;
    if (error) this.fail(error);
    batch.listeners.forEach((listener, delta) => {
      if (error) return listener(error);
      listener(undefined, {
        topic,
        partition,
        offset: offset === NO_OFFSET ? offset : offset + delta,
      });
    });
    for (const done of batch.onSettled) done();
    notify(this.#settings.onOutcome, outcome);
    this.#advance();
  };
}
