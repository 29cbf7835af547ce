import type { CommandKind, AnswerOf, RequestOf } from '../../groups/commands.ts';
import { encodeGroupRecord, type GroupRecord } from '../../groups/records.ts';
import { success, type Reply, type Result } from '../../model/errors.ts';
import type { OffsetTransaction } from '../../model/group-operations.ts';
import { encodeBatch, type BatchOptions } from '../../model/records.ts';
import { CoordinatorRuntime, type Ruling } from '../coordinator-runtime.ts';
import type { Seat } from '../coordinator/seat.ts';

export interface Caller<Answer> {
  readonly deadlineMs: number;
  readonly reply: Reply<Answer>;
}

export interface Call<Kind extends CommandKind> extends Caller<AnswerOf<Kind>> {
  readonly type: Kind;
  readonly request: RequestOf<Kind>;
}

/** How the groups of one seat write to its log, and answer from it. */
export class Desk {
  readonly #seat: Seat;
  readonly #runtime: CoordinatorRuntime<GroupRecord>;

  constructor(seat: Seat) {
    this.#seat = seat;
    this.#runtime = this.#runtimeFor({});
  }

  write(records: readonly GroupRecord[]): void {
    this.#runtime.write(records);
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
    runtime.run(success(ruling), deadlineMs, reply);
  }

  /** For a call that has changed nothing. */
  answer<Answer>({ deadlineMs, reply }: Caller<Answer>, result: Result<Answer>): void {
    this.#seat.log.whenCertain(deadlineMs, (why) => reply(why ?? result));
  }

  /** For a call that may have written records before it came to be answered. */
  conclude<Answer>({ deadlineMs, reply }: Caller<Answer>, result: Result<Answer>): void {
    this.#seat.log.whenCertain(deadlineMs, (why) =>
      reply(why ? { ...why, outcome: 'unknown' } : result),
    );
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
