import { Group } from '../../groups/group.ts';
import { checkFetcher, readOffsets } from '../../groups/offset-rules.ts';
import { success } from '../../model/errors.ts';
import { TICK_MS } from '../../model/uptime.ts';
import type { Seat } from '../coordinator/seat.ts';
import type { Call, Desk } from './desk.ts';
import { deposed } from './members.ts';

const STABLE_WAIT_MS = 500;
const MAX_WAITING = 1000;

interface Waiting {
  readonly groupId: string;
  readonly call: Call<'fetch'>;
  readonly untilMs: number;
}

/** Reads of offsets. A stable one waits a little for open transactions, which mostly end soon. */
export class Fetches {
  readonly #seat: Seat;
  readonly #desk: Desk;
  readonly #groups: ReadonlyMap<string, Group>;
  readonly #waiting: Waiting[] = [];

  constructor(seat: Seat, desk: Desk, groups: ReadonlyMap<string, Group>) {
    this.#seat = seat;
    this.#desk = desk;
    this.#groups = groups;
  }

  get isWaiting(): boolean {
    return this.#waiting.length > 0;
  }

  take(groupId: string, call: Call<'fetch'>): void {
    const untilMs = Math.min(
      this.#seat.clock.monotonicMs() + STABLE_WAIT_MS,
      call.deadlineMs - 2 * TICK_MS,
    );
    this.#attempt({ groupId, call, untilMs });
  }

  retry(): void {
    for (const waiting of this.#waiting.splice(0)) this.#attempt(waiting);
  }

  close(): void {
    for (const { call } of this.#waiting.splice(0)) call.reply(deposed);
  }

  #attempt(waiting: Waiting): void {
    const { groupId, call, untilMs } = waiting;
    const { cluster, clock, logger } = this.#seat;
    const group = this.#groups.get(groupId) ?? new Group(groupId);
    const refusal = checkFetcher(group, call.request);
    if (refusal) return this.#desk.answer(call, refusal);
    const offsets = readOffsets(group, call.request, cluster);
    if (offsets.some(({ isUnstable }) => isUnstable)) {
      if (clock.monotonicMs() < untilMs && this.#waiting.length < MAX_WAITING)
        return void this.#waiting.push(waiting);
      logger.debug('group.offsets-unstable', { group: groupId });
    }
    this.#desk.answer(call, success(offsets));
  }
}
