import { KeelsonError, unwrap, type Result } from '../../model/errors.ts';
import type { Uuid } from '../../model/ids.ts';
import type { FoundOffset, OffsetRequest, Operations } from '../../model/operations.ts';
import { wire } from './contract.ts';
import { checkWholeNumber } from './requests.ts';

interface Target {
  readonly position: number | null;
  readonly timestampMs: number | null;
}

/** Rejects with a `KeelsonError`. */
export async function findOffset(
  operations: Operations,
  where: { topicId: Uuid; partition: number; timeoutMs: number },
  target: Target,
): Promise<FoundOffset> {
  const request = { ...where, ...lookupOf(target), forward: true };
  return unwrap(
    await new Promise<Result<FoundOffset>>((resolve) => operations.findOffset(request, resolve)),
  );
}

function lookupOf({ position, timestampMs }: Target): Pick<OffsetRequest, 'at' | 'value'> {
  if (position === wire.Position.POSITION_START) return { at: 'start' };
  if (position === wire.Position.POSITION_END) return { at: 'end' };
  if (timestampMs === null) {
    throw new KeelsonError(
      'INVALID_REQUEST',
      'Name POSITION_START, POSITION_END or a timestamp_ms.',
    );
  }
  const refusal = checkWholeNumber('timestamp_ms', timestampMs);
  if (refusal) throw KeelsonError.from(refusal);
  return { at: 'timestamp', value: timestampMs };
}
