/** Which batch an idempotent producer may write next. */
import { failure, type Failure } from '../model/errors.ts';

export interface WrittenBatch {
  readonly baseSequence: number;
  readonly count: number;
  readonly baseOffset: number;
}

/** As many as a Kafka producer may have in flight. */
export const REMEMBERED_BATCHES = 5;
const SEQUENCE_SPACE = 2 ** 31;

export const lastSequenceOf = ({ baseSequence, count }: WrittenBatch): number =>
  (baseSequence + count - 1) % SEQUENCE_SPACE;

/** `batches` are the producer's last ones in this epoch, oldest first, and at least one. */
export function checkSequence(
  { id, batches }: { id: number; batches: readonly WrittenBatch[] },
  sequence: number,
  isSparse: boolean,
): Failure | undefined {
  const last = batches.at(-1)!;
  const next = (last.baseSequence + (isSparse ? 1 : last.count)) % SEQUENCE_SPACE;
  const isAhead = isSparse
    ? sequence > last.baseSequence
    : (sequence - next + SEQUENCE_SPACE) % SEQUENCE_SPACE < SEQUENCE_SPACE / 2;
  if (isSparse ? isAhead : sequence === next) return undefined;
  const wasSkipped =
    isSparse &&
    batches.every((old) => old.baseSequence !== sequence) &&
    (batches.length < REMEMBERED_BATCHES || sequence > batches[0]!.baseSequence);
  return failure(
    'OUT_OF_ORDER_SEQUENCE',
    `Producer ${id} sent sequence ${sequence}, but the next is ${next}${isSparse ? ' or above' : ''}.`,
    // An old batch that is no longer remembered may well have been written.
    isAhead || wasSkipped ? 'failed' : 'unknown',
  );
}
