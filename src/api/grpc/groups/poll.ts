import { failure, isErrorCode, KeelsonError, unwrap } from '../../../model/errors.ts';
import { encode } from '../contract.ts';
import { TARGET_BYTES } from '../reading/room.ts';
import {
  checkWholeNumber,
  countdown,
  decodeRequest,
  enforce,
  stopping,
  waitWithin,
  type ServiceContext,
} from '../requests.ts';
import { Signal } from '../signal.ts';
import type { Delivery } from './holdings.ts';
import { Member } from './member.ts';
import { openingOf } from './subscription.ts';

const DEFAULT_MAX_RECORDS = 500;
const DEFAULT_MAX_WAIT_MS = 5000;

/** A guess, so that a poll for few records does not fetch a whole response's worth. */
const RECORD_BYTES = 512;

/** A held heartbeat outlives its poll, so a poll that is answered sooner than this starts none. */
const KEEP_AFTER_MS = 50;

/** One `Poll` call. Rejects with a `KeelsonError`. */
export async function poll(
  context: ServiceContext,
  bytes: Buffer,
  callTimeoutMs: number,
  over: Promise<void>,
): Promise<Buffer> {
  const { clock, charge } = context;
  const request = unwrap(decodeRequest('Poll', bytes));
  const opening = openingOf(request);
  enforce(checkWholeNumber('max_records', request.maxRecords));
  enforce(checkWholeNumber('max_wait_ms', request.maxWaitMs));
  if (request.rewind && !opening.subscription.group) {
    throw new KeelsonError('INVALID_REQUEST', 'rewind needs a group.');
  }
  const maxRecords = request.maxRecords || DEFAULT_MAX_RECORDS;
  const maxWaitMs = request.maxWaitMs ?? DEFAULT_MAX_WAIT_MS;
  const startMs = clock.monotonicMs();
  const lastMs = startMs + waitWithin(callTimeoutMs, maxWaitMs);
  const leftMs = countdown(clock, waitWithin(callTimeoutMs));

  const signal = new Signal(clock);
  const targetBytes = Math.min(maxRecords * RECORD_BYTES, TARGET_BYTES);
  // A join is answered at once too, and must show what was written before it.
  const fromLeaders = maxWaitMs === 0 || !opening.cursor;
  const pace = { fromLeaders, maxRecords, targetBytes, onNews: signal.raise };
  const member = new Member(context, opening, pace);
  const { holdings } = member;
  let obstacle: { error: unknown } | undefined;
  const stop = (error: unknown) => {
    obstacle ??= { error };
    signal.raise();
  };
  void over.then(() => stop(KeelsonError.from(stopping)));

  try {
    holdings.setPaused(request.paused, true);
    // By polling again, the caller lets go of what it was told to give up.
    const places = opening.cursor?.places.filter(({ isRevoked }) => !isRevoked);
    await member.open(places, leftMs, { rewinds: request.rewind });
    const seek = await member.prepareSeek(request.seek, leftMs);
    seek();

    for (let keeping: Promise<void> | undefined; ;) {
      const restMs = charge('consumer_byte_rate', 0);
      if (restMs === 0) await holdings.reader.gather();
      if (obstacle) throw obstacle.error;
      const nowMs = clock.monotonicMs();
      // With no wait, an empty response says that nothing is left, which takes every leader's word.
      const isUnsure = maxWaitMs === 0 && (holdings.reader.isBusy || holdings.hasUnplaced);
      const isLast = nowMs >= lastMs || (maxWaitMs === 0 && !isUnsure);
      const delivery = holdings.deliver({ withRecords: restMs === 0, always: isLast && !isUnsure });
      if (delivery?.partitions.length) charge('consumer_byte_rate', delivery.bytes);
      if (delivery) return respond(delivery, member.sessionLeftMs);
      if (isLast) throw restMs > 0 ? throttled(restMs) : unanswered();
      const keepInMs = startMs + KEEP_AFTER_MS - nowMs;
      if (keepInMs <= 0) keeping ??= member.keep().catch(stop);
      await signal.wait(
        Math.min(lastMs - nowMs, keeping ? Infinity : keepInMs, restMs || Infinity),
      );
    }
  } catch (error) {
    member.abandonJoin(leftMs());
    throw error;
  } finally {
    member.close();
  }
}

const unanswered = () =>
  new KeelsonError(
    'TIMED_OUT',
    'Some partitions could not be read: they have no leader, or an open transaction holds their offsets.',
  );

const throttled = (restMs: number) =>
  new KeelsonError(
    'QUOTA_EXCEEDED',
    `The caller's consumer_byte_rate allows nothing more for ${restMs} ms.`,
  );

function respond(delivery: Delivery, sessionTimeoutMs: number): Buffer {
  const { partitions, assignment, errors, bytes } = delivery;
  const first = partitions.length === 0 && !assignment ? errors[0]?.error : undefined;
  // A loop that never looks at `errors` must not wait for ever on a partition that is stuck.
  if (first && isErrorCode(first.code!)) enforce(failure(first.code, first.message!));
  return encode('Poll', 'response', { ...delivery, sessionTimeoutMs }, bytes);
}
