import type { AnswerOf, CommandKind, RequestOf } from '../../groups/commands.ts';
import { encodeGroupRecord, type GroupRecord } from '../../groups/records.ts';
import { success, type Failure, type Reply, type Result } from '../../model/errors.ts';
import type { OffsetTransaction } from '../../model/group-operations.ts';
import { encodeBatch, type BatchOptions } from '../../model/records.ts';
import { CoordinatorRuntime, type Ruling } from '../coordinator-runtime.ts';
import { MAX_LOG_WAIT_MS, type Seat } from '../coordinator/seat.ts';

export interface Caller<Answer> {
  readonly deadlineMs: number;
  readonly reply: Reply<Answer>;
}

export interface Call<Kind extends CommandKind> extends Caller<AnswerOf<Kind>> {
  readonly type: Kind;
  readonly request: RequestOf<Kind>;
}

const asUnavailable = (why: Failure): Failure =>
  why.code === 'TIMED_OUT' ? { ...why, code: 'COORDINATOR_NOT_AVAILABLE' } : why;

/** How the groups of one seat write to its log, and answer from it. */
export class Desk {
  readonly #seat: Seat;
  readonly #runtime: CoordinatorRuntime<GroupRecord>;
  readonly #onStall: (groupId: string) => void;

  /** `onStall` hears of a group whose `write` has not committed in time. */
  constructor(seat: Seat, onStall: (groupId: string) => void) {
    this.#seat = seat;
    this.#onStall = onStall;
    this.#runtime = this.#runtimeFor({});
  }

  write(records: readonly GroupRecord[]): void {
    const groupId = records[0]?.groupId;
    if (groupId === undefined) return;
    const { log } = this.#seat;
    this.#runtime.write(records);
    log.whenCommitted(log.endOffset, this.#capped(Infinity), (why) => {
      if (why?.code === 'TIMED_OUT') this.#onStall(groupId);
    });
  }

  run<Answer>(
    { deadlineMs, reply }: Caller<Answer>,
    ruling: Ruling<GroupRecord, Answer>,
    transaction?: OffsetTransaction,
  ): void {
    const runtime = transaction
      ? this.#runtimeFor({
          producer: {
            id: transaction.producerId,
            epoch: transaction.producerEpoch,
            baseSequence: -1,
          },
          transactional: true,
        })
      : this.#runtime;
    runtime.run(success(ruling), this.#capped(deadlineMs), (result) =>
      reply(result.ok ? result : asUnavailable(result)),
    );
  }

  /** For a call that has changed nothing. */
  answer<Answer>({ deadlineMs, reply }: Caller<Answer>, result: Result<Answer>): void {
    this.#seat.log.whenCertain(this.#capped(deadlineMs), (why) =>
      reply(why ? asUnavailable(why) : result),
    );
  }

  /** For a call that may have written records before it came to be answered. */
  conclude<Answer>({ deadlineMs, reply }: Caller<Answer>, result: Result<Answer>): void {
    this.#seat.log.whenCertain(this.#capped(deadlineMs), (why) =>
      reply(why ? { ...asUnavailable(why), outcome: 'unknown' } : result),
    );
  }

  #capped(deadlineMs: number): number {
    return Math.min(deadlineMs, this.#seat.clock.monotonicMs() + MAX_LOG_WAIT_MS);
  }

  #runtimeFor(options: BatchOptions): CoordinatorRuntime<GroupRecord> {
    const { log, clock } = this.#seat;
    return new CoordinatorRuntime(log, (records) => {
      const timestampMs = clock.now();
      return encodeBatch(
        records.map((record) => encodeGroupRecord(record, timestampMs)),
        options,
      );
    });
  }
}
