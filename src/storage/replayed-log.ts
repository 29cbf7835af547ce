import { baseOffsetOf, endOffsetOf, leaderEpochOf } from '../model/batch-header.ts';
import { invariant } from '../model/invariant.ts';
import type { OffsetRange } from '../model/log.ts';
import type { Append, Change } from './journal-frame.ts';
import type { Appended, LogUpdate } from './log-folder.ts';
import {
  BEFORE_ALL,
  clipRanges,
  epochsBefore,
  MAX_SEGMENT_OFFSETS,
  overlaps,
  type LogRecord,
  type LogState,
} from './log-record.ts';

type Mutable<Shape> = { -readonly [Key in keyof Shape]: Shape[Key] };

const rangeOf = (appended: Appended): OffsetRange =>
  Buffer.isBuffer(appended)
    ? { baseOffset: baseOffsetOf(appended), endOffset: endOffsetOf(appended) }
    : appended;

const hasHoles = ({ segments }: LogRecord) => segments.some(({ holes }) => holes.length > 0);

const lastEpochOf = ({ epochs }: LogState) => epochs.at(-1)?.epoch ?? -Infinity;

/**
 * What the checkpoint and the journal say of one log: a record of its folder, and what has happened
 * since. It touches no file.
 *
 * After the journal has lost changes the log is unsure of its end. A later batch in its last epoch
 * settles that, since one leader wrote both and so all between them. Any other could follow a
 * truncation that was lost, and is set aside.
 */
export class ReplayedLog {
  record: LogRecord;
  appended: Appended[] = [];
  isChanged = false;
  isSure = true;
  #state: Mutable<LogState>;
  #cutOffset = Infinity;
  /** The files may still hold truncated batches, of this epoch or earlier ones. */
  #truncatedEpoch = -Infinity;
  #setAside: Append[] = [];
  #hasLostChanges = false;

  constructor(record: LogRecord) {
    const { segments: _, ...state } = record;
    this.record = record;
    this.#state = state;
  }

  get update(): LogUpdate {
    const isTailSuspect = this.#state.isTailSuspect || !this.isSure;
    return { state: { ...this.#state, isTailSuspect }, cutOffset: this.#cutOffset };
  }

  /** Its folder may hold batches, or a rewrite, that the journal has lost. */
  get needsSurvey(): boolean {
    return (
      this.#hasLostChanges || !this.isSure || !this.appended.every((each) => Buffer.isBuffer(each))
    );
  }

  /** Its batches, if nothing else has happened to what its folder holds. */
  get onlyAppended(): Buffer[] | undefined {
    const isKept =
      this.#cutOffset === Infinity && this.#state.startOffset === this.record.startOffset;
    const batches = this.appended.filter((each) => Buffer.isBuffer(each));
    return isKept && this.isSure && batches.length === this.appended.length ? batches : undefined;
  }

  apply(change: Exclude<Change, { type: 'delete' }> | Append): void {
    const state = this.#state;
    this.isChanged = true;
    switch (change.type) {
      case 'append':
        return this.#append(change);
      case 'describe':
        state.limits = change.limits;
        return;
      case 'suspect':
        state.isTailSuspect = change.isSuspect;
        return;
      case 'truncate':
        return this.#truncate(change.offset);
      case 'trim':
        state.startOffset = Math.max(state.startOffset, Math.min(change.offset, state.endOffset));
        return;
      case 'reset':
        this.#truncate(BEFORE_ALL);
        state.startOffset = state.endOffset = change.offset;
        state.epochs = change.epochs;
        this.isSure = true;
        return;
      case 'written':
        return this.#written(change.record);
    }
  }

  loseChanges(): void {
    this.isSure = false;
    this.isChanged = this.#hasLostChanges = true;
  }

  /** Takes what a scan of the folder found, if that is the same log at a later moment. */
  consider(surveyed: LogRecord): void {
    if (this.isSure) this.#rebase(surveyed);
    else this.#advance(surveyed);
  }

  /** The end is known, so the folder only takes the place of the record and of the batches that it has. */
  #rebase(surveyed: LogRecord): void {
    const state = this.#state;
    const endOffset = Math.min(surveyed.endOffset, state.endOffset);
    const historyOf = ({ epochs }: LogState) => JSON.stringify(epochsBefore(epochs, endOffset));
    const isSameLog =
      this.#truncatedEpoch === -Infinity && historyOf(surveyed) === historyOf(state);
    const hasAll = surveyed.startOffset <= state.startOffset && endOffset >= this.record.endOffset;
    if (!isSameLog || !hasAll || hasHoles(surveyed)) return;
    this.record = surveyed;
    if (surveyed.endOffset > endOffset) this.#cutOffset = endOffset;
    this.appended = this.appended.flatMap((each): Appended[] => {
      if (!Buffer.isBuffer(each)) return clipRanges([each], endOffset, Infinity);
      return baseOffsetOf(each) >= endOffset ? [each] : [];
    });
  }

  #advance(surveyed: LogRecord): void {
    const state = this.#state;
    const epoch = lastEpochOf(surveyed);
    const lead = epoch - lastEpochOf(state) || surveyed.endOffset - state.endOffset;
    if (epoch <= this.#truncatedEpoch || lead < 0 || (lead === 0 && hasHoles(surveyed))) return;
    const startOffset = Math.max(surveyed.startOffset, state.startOffset);
    if (startOffset > surveyed.endOffset) return;
    this.#restart({ ...surveyed, startOffset });
    for (const append of this.#setAside.splice(0)) {
      if (baseOffsetOf(append.start) >= surveyed.endOffset) this.#append(append);
    }
  }

  #append(append: Append): void {
    const { start, batch } = append;
    const baseOffset = baseOffsetOf(start);
    const epoch = leaderEpochOf(start);
    if (!this.isSure) this.#catchUp(baseOffset, epoch);
    if (!this.isSure) return void this.#setAside.push(append);

    const state = this.#state;
    invariant(baseOffset === state.endOffset, 'a journaled batch starts at the end of its log');
    if (epoch > lastEpochOf(state)) {
      state.epochs = [...state.epochs, { epoch, startOffset: baseOffset }];
    }
    this.appended.push(batch ?? rangeOf(start));
    state.endOffset = endOffsetOf(start);
  }

  #catchUp(baseOffset: number, epoch: number): void {
    const state = this.#state;
    if (baseOffset < state.endOffset) this.#truncate(baseOffset);
    const missing = { baseOffset: state.endOffset, endOffset: baseOffset };
    const count = missing.endOffset - missing.baseOffset;
    if (count < 0 || count > MAX_SEGMENT_OFFSETS) return;
    if (baseOffset > 0 && epoch !== lastEpochOf(state)) return;
    if (count > 0) this.appended.push(missing);
    state.endOffset = baseOffset;
    this.#setAside = [];
    this.isSure = true;
  }

  #truncate(offset: number): void {
    const state = this.#state;
    const epochs = this.#setAside.map(({ start }) => leaderEpochOf(start));
    this.#truncatedEpoch = Math.max(this.#truncatedEpoch, lastEpochOf(state), epochs.at(-1) ?? -1);
    this.#setAside = this.#setAside.filter(({ start }) => endOffsetOf(start) <= offset);
    if (offset >= state.endOffset) return;

    const { appended } = this;
    while (appended.length > 0 && rangeOf(appended.at(-1)!).endOffset > offset) {
      const { baseOffset } = rangeOf(appended.pop()!);
      if (baseOffset < offset) appended.push({ baseOffset, endOffset: offset });
    }
    // Only a reset, known or lost, goes back past the start.
    this.#cutOffset = Math.min(this.#cutOffset, offset < state.startOffset ? BEFORE_ALL : offset);
    state.startOffset = Math.min(state.startOffset, offset);
    state.endOffset = offset;
    state.epochs = epochsBefore(state.epochs, offset);
  }

  /** It lists only the segments that changed. If an earlier one was lost, the rest may not join up. */
  #written(record: LogRecord): void {
    const { startOffset, endOffset } = record;
    const kept = this.record.segments.filter(
      (old) =>
        overlaps(old, startOffset, endOffset) &&
        !record.segments.some((changed) => overlaps(old, changed.baseOffset, changed.endOffset)),
    );
    const segments = [...kept, ...record.segments].sort((a, b) => a.baseOffset - b.baseOffset);
    const joinsUp =
      (segments[0]?.baseOffset ?? endOffset) <= startOffset &&
      segments.every(
        (segment, index) => segment.endOffset === (segments[index + 1]?.baseOffset ?? endOffset),
      );
    this.isSure = joinsUp;
    if (!joinsUp) return;
    this.#restart({ ...record, segments });
    this.#setAside = [];
    this.#truncatedEpoch = -Infinity;
  }

  #restart(record: LogRecord): void {
    const { segments: _, ...state } = record;
    this.record = record;
    this.#state = state;
    this.appended = [];
    this.#cutOffset = Infinity;
  }
}
