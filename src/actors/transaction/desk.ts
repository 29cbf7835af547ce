import { failure, success, type Failure, type Result } from '../../model/errors.ts';
import type { Answer } from '../../transactions/commands.ts';
import { encodeEntry, type TransactionRecord } from '../../transactions/records.ts';
import type { Seat } from '../coordinator/seat.ts';
import type { Caller, Request, TransactionEvent, TransactionHost } from './events.ts';

const MAX_HELD_REQUESTS = 1000;

const tooMany = failure('OVERLOADED', 'Too many requests wait for this transactional id.');

/** A caller that was held may have decided the transaction that it waits for. */
const heldTooLong = ({ type }: Request): Failure =>
  type === 'start' || type === 'enrol' || type === 'begin'
    ? failure('CONCURRENT_TRANSACTIONS', 'The id’s last transaction is not complete.', 'unknown')
    : failure('TIMED_OUT', 'The transaction is not complete yet.', 'unknown');

export interface DeskOptions {
  readonly transactionalId: string;
  readonly seat: Seat;
  readonly host: TransactionHost;
  /** Hands an event to the chart. */
  readonly deliver: (event: TransactionEvent) => void;
  /** Drops the chart. The id rests as its last record. */
  readonly rest: () => void;
}

/** What the chart of one transactional id works with: its last record, its log and its callers. */
export class Desk {
  readonly transactionalId: string;
  readonly seat: Seat;
  readonly host: TransactionHost;
  readonly rest: () => void;
  /** The last that was replayed. */
  last: TransactionRecord | undefined;
  /** Where that ends in the log. */
  endOffset = 0;
  readonly #deliver: (event: TransactionEvent) => void;
  readonly #inbox: TransactionEvent[] = [];
  #held: Request[] = [];
  #dueMs = 0;
  #isDelivering = false;
  #isClosed = false;

  constructor({ transactionalId, seat, host, deliver, rest }: DeskOptions) {
    this.transactionalId = transactionalId;
    this.seat = seat;
    this.host = host;
    this.rest = rest;
    this.#deliver = deliver;
  }

  /** For the states in which the id has one. */
  get record(): TransactionRecord {
    return this.last!;
  }

  get hasCallers(): boolean {
    return this.#held.length > 0;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** The chart gets each event only after the records that the one before it wrote. */
  post(event: TransactionEvent): void {
    if (this.#isClosed) return;
    this.#inbox.push(event);
    if (this.#isDelivering) return;
    this.#isDelivering = true;
    for (let next = this.#inbox.shift(); next; next = this.#inbox.shift()) this.#deliver(next);
    this.#isDelivering = false;
  }

  /** Undefined ends the id. */
  write(next: TransactionRecord | undefined): void {
    const nowMs = this.seat.clock.now();
    const record = next && { ...next, updatedMs: nowMs };
    this.seat.log.append(encodeEntry({ transactionalId: this.transactionalId, record }, nowMs));
  }

  /** Once all that is written so far for this id has committed. Never, if the coordinator goes. */
  whenDurable(then: () => void): void {
    this.seat.log.whenCommitted(this.endOffset, Infinity, (why) => why ?? then());
  }

  /** For an answer that stays true, whatever a later coordinator has done. */
  answer({ deadlineMs, reply }: Caller, answer: Partial<Answer>): void {
    this.seat.log.whenCommitted(this.endOffset, deadlineMs, (why) =>
      reply(why ? { ...why, outcome: 'unknown' } : success(answer)),
    );
  }

  /** For one that a later coordinator may have made false, as with any refusal. */
  answerWhenCertain({ deadlineMs, reply }: Caller, result: Result<Partial<Answer>>): void {
    this.seat.log.whenCertain(deadlineMs, (why) => reply(why ?? result));
  }

  hold(request: Request): void {
    if (this.#held.length < MAX_HELD_REQUESTS) this.#held.push(request);
    else request.reply(tooMany);
  }

  /** For the caller that ended a transaction. It must read the outcome before another begins. */
  holdFirst(request: Request): void {
    this.#held.unshift(request);
  }

  release(): void {
    if (this.#held.length > 0) this.#inbox.unshift(...this.#held.splice(0));
  }

  dueIn(delayMs: number): void {
    this.#dueMs = this.seat.uptime.nowMs + delayMs;
  }

  tick(): void {
    if (this.hasCallers) this.#dismiss(this.seat.clock.monotonicMs(), heldTooLong);
    if (this.#dueMs <= this.seat.uptime.nowMs) this.post({ type: 'due' });
  }

  close(): void {
    this.#isClosed = true;
    for (const event of this.#inbox.splice(0)) if ('reply' in event) this.#held.push(event);
    const message = 'The coordinator has moved to another node.';
    this.#dismiss(Infinity, () => failure('NOT_COORDINATOR', message, 'unknown'));
  }

  #dismiss(nowMs: number, why: (request: Request) => Failure): void {
    const held = this.#held;
    this.#held = held.filter(({ deadlineMs }) => deadlineMs > nowMs);
    for (const request of held) if (request.deadlineMs <= nowMs) request.reply(why(request));
  }
}
