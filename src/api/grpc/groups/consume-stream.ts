import { KeelsonError, unwrap, type Failure } from '../../../model/errors.ts';
import { encode, HEARTBEAT_MS, type Received } from '../contract.ts';
import { TARGET_BYTES } from '../reading/room.ts';
import {
  checkWholeNumber,
  countdown,
  decodeRequest,
  enforce,
  failureOf,
  invalid,
  stopping,
  waitWithin,
  type ServiceContext,
} from '../requests.ts';
import type { ServedCall, ServerCall } from '../server-call.ts';
import { Signal } from '../signal.ts';
import { allOffsets, commit } from './commits.ts';
import { parseCursor, type ParsedCursor } from './cursor.ts';
import { Credit } from './credit.ts';
import { keyOf } from './holdings.ts';
import { Member } from './member.ts';
import { checkGroup, openingOf, processingTimeoutOf, type Subscription } from './subscription.ts';

type ConsumeRequest = Received<'Consume', 'request'>;

/** Past this, the client is asked to hold back its requests. */
const MAX_WAITING_REQUESTS = 16;

/** One `Consume` call. Requests take effect one by one, while another loop sends the responses. */
export class ConsumeStream implements ServedCall {
  readonly #call: ServerCall;
  readonly #context: ServiceContext;
  readonly #signal: Signal;
  readonly #credit = new Credit();
  readonly #waiting: (() => Promise<void>)[] = [];
  /** By partition, what this stream has committed, so that a commit names only what has moved. */
  #committed = new Map<string, number>();
  #member: Member | undefined;
  #handledCount = 0;
  #heardMs = 0;
  /** Whether it has been sent records since it was last heard from. */
  #owesWord = false;
  #owesReceipt = false;
  #isCongested = false;
  #isPaused = false;
  #isOver = false;

  constructor(call: ServerCall, context: ServiceContext) {
    this.#call = call;
    this.#context = context;
    this.#signal = new Signal(context.clock);
  }

  message(message: Buffer): void {
    this.#heardMs = this.#context.clock.monotonicMs();
    this.#owesWord = false;
    const request = decodeRequest('Consume', message);
    this.#enqueue(() => this.#handle(unwrap(request)));
  }

  inputEnded(refusal?: Failure): void {
    this.#enqueue(async () => {
      enforce(refusal ?? (this.#member ? undefined : invalid('The call has no request.')));
      const left = await this.#member!.leave(true, waitWithin(Infinity));
      this.#end(left?.ok === false ? left : undefined);
    });
  }

  drained(): void {
    this.#isCongested = false;
    this.#signal.raise();
  }

  /** The member stays, since its client may be resuming through another node. */
  cancelled(): void {
    this.#isOver = true;
    this.#member?.close();
    this.#signal.raise();
  }

  /** A commit may be under way. */
  stop(): void {
    this.#end(this.#waiting.length > 0 ? { ...stopping, outcome: 'unknown' } : stopping);
  }

  #end(reason: Failure | undefined): void {
    if (this.#isOver) return;
    this.cancelled();
    this.#call.end(reason);
  }

  readonly #fail = (error: unknown): void => {
    const reason = failureOf(error, this.#context.logger);
    this.#end(this.#waiting.length > 1 ? { ...reason, outcome: 'unknown' } : reason);
  };

  #enqueue(step: () => Promise<void>): void {
    if (this.#isOver) return;
    if (this.#waiting.push(step) === 1) this.#work().catch(this.#fail);
    if (this.#waiting.length <= MAX_WAITING_REQUESTS || this.#isPaused) return;
    this.#isPaused = true;
    this.#call.pause();
  }

  async #work(): Promise<void> {
    while (this.#waiting.length > 0 && !this.#isOver) {
      // A step that fails at once must not end the call from within the transport's own callback.
      await Promise.resolve().then(this.#waiting[0]);
      this.#waiting.shift();
    }
    if (!this.#isPaused || this.#isOver) return;
    this.#isPaused = false;
    this.#call.resume();
  }

  async #handle(request: ConsumeRequest): Promise<void> {
    const leftMs = countdown(this.#context.clock, waitWithin(Infinity));
    enforce(checkWholeNumber('credit_bytes', request.creditBytes));
    const isFirst = !this.#member;
    const member = this.#member ?? (await this.#open(request, leftMs));
    if (!isFirst && request.cursor) enforce(invalid('Only the first request may have a cursor.'));
    if (!isFirst && request.subscription) {
      await member.resubscribe(request.subscription as Subscription, leftMs);
    }
    if (request.commit) await this.#commit(member, parseCursor(request.commit), leftMs());
    if (request.release) this.#release(member, parseCursor(request.release));
    const seek = await member.prepareSeek(request.seek, leftMs);
    // No response may come between these and the count: the client would drop its records as stale.
    seek();
    member.holdings.setPaused(request.pause, true);
    member.holdings.setPaused(request.resume, false);
    this.#credit.grant(request.creditBytes);
    this.#handledCount++;
    this.#owesReceipt ||= request.seek.length > 0;
    this.#signal.raise();
    if (!isFirst) return;
    member.keep().catch(this.#fail);
    this.#respond(member, processingTimeoutOf(request.subscription as Subscription)).catch(
      this.#fail,
    );
  }

  async #open(request: ConsumeRequest, leftMs: () => number): Promise<Member> {
    const opening = openingOf(request);
    const onNews = this.#signal.raise;
    const pace = { fromLeaders: false, targetBytes: TARGET_BYTES, maxRecords: Infinity, onNews };
    const member = (this.#member = new Member(this.#context, opening, pace));
    member.holdings.news ??= 'changed';
    try {
      await member.open(opening.cursor?.places, leftMs);
      enforce(this.#isOver ? stopping : undefined);
    } catch (error) {
      member.abandonJoin(leftMs());
      throw error;
    }
    return member;
  }

  async #commit(member: Member, cursor: ParsedCursor, timeoutMs: number): Promise<void> {
    const { groupId, hasSought } = cursor;
    enforce(checkGroup(cursor, member.holdings.groupId));
    if (!groupId)
      throw new KeelsonError('INVALID_GROUP_ID', 'With no group, send release, not commit.');
    // Responses that were under way at a release still name the partition.
    const held = cursor.places.filter(
      (each) => !each.isRevoked || member.holdings.get(each)?.isRevoked,
    );
    const all = allOffsets(held);
    const offsets = all.filter((each) => this.#committed.get(keyOf(each)) !== each.offset);
    if (offsets.length > 0) {
      const consumed = { groupId, member: cursor.member, offsets, onlyForward: !hasSought };
      await commit(this.#context.operations, consumed, timeoutMs);
      this.#committed = new Map(all.map((each) => [keyOf(each), each.offset]));
      this.#owesReceipt = true;
    }
    this.#release(member, cursor);
  }

  #release(member: Member, cursor: ParsedCursor): void {
    enforce(checkGroup(cursor, member.holdings.groupId));
    member.release(cursor.places);
    this.#credit.acknowledge(cursor.serial);
  }

  async #respond(member: Member, processingTimeoutMs: number): Promise<void> {
    const { clock, logger, charge } = this.#context;
    const { holdings } = member;
    let sentMs = clock.monotonicMs();
    while (!this.#isOver) {
      const isReady = this.#credit.isOpen && !this.#isCongested;
      const restMs = charge('consumer_byte_rate', 0);
      const withRecords = isReady && restMs === 0;
      if (withRecords) await holdings.reader.gather();
      if (this.#isOver) return;
      const nowMs = clock.monotonicMs();
      const isAwaited =
        holdings.groupId && this.#waiting.length === 0 && (this.#owesWord || !isReady);
      const stuckInMs = isAwaited ? this.#heardMs + processingTimeoutMs - nowMs : Infinity;
      if (stuckInMs <= 0) {
        logger.warn('grpc.stuck', { group: holdings.groupId, member: holdings.member.memberId });
        member.giveUp();
        throw member.lapse(`has sent nothing for processing_timeout_ms, ${processingTimeoutMs}`);
      }
      if (this.#isCongested) sentMs = nowMs;
      else if (this.#send(member, withRecords, nowMs - sentMs >= HEARTBEAT_MS)) sentMs = nowMs;
      await this.#signal.wait(
        Math.min(sentMs + HEARTBEAT_MS - nowMs, stuckInMs, restMs || Infinity),
      );
    }
  }

  #send({ holdings }: Member, withRecords: boolean, isDue: boolean): boolean {
    const delivery = holdings.deliver({ withRecords, always: isDue || this.#owesReceipt });
    if (!delivery) return false;
    this.#owesReceipt = false;
    if (delivery.partitions.length > 0) {
      this.#context.charge('consumer_byte_rate', delivery.bytes);
      this.#credit.charge(delivery.partitions, holdings.serial);
      if (!this.#owesWord) this.#heardMs = this.#context.clock.monotonicMs();
      this.#owesWord = true;
    }
    const response = { ...delivery, handledRequests: this.#handledCount };
    this.#isCongested = !this.#call.send(encode('Consume', 'response', response, delivery.bytes));
    holdings.reader.disposeOfTaken();
    return true;
  }
}
