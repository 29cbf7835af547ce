/** From the ways in which a request names a place in a partition to its offset. */
import { KeelsonError, unwrap, type Result } from '../../model/errors.ts';
import type { Uuid } from '../../model/ids.ts';
import type { FoundOffset, Isolation, OffsetRequest, Operations } from '../../model/operations.ts';
import { wire } from './contract.ts';
import { checkWholeNumber, enforce } from './requests.ts';

export interface Target {
  readonly position?: number | null;
  readonly timestampMs?: number | null;
}

export const START: Target = { position: wire.Position.POSITION_START };
export const END: Target = { position: wire.Position.POSITION_END };

/** Throws a `KeelsonError`. */
export function isolationOf({ isolation }: { isolation: number }): Isolation {
  if (isolation === wire.Isolation.ISOLATION_READ_UNCOMMITTED) return 'uncommitted';
  if (wire.Isolation[isolation] !== undefined) return 'committed';
  throw new KeelsonError('INVALID_REQUEST', `isolation cannot be ${isolation}.`);
}

/** Rejects with a `KeelsonError`. */
export async function findOffset(
  operations: Operations,
  where: { topicId: Uuid; partition: number; timeoutMs: number; isolation: Isolation },
  target: Target,
): Promise<FoundOffset> {
  const request = { ...where, ...lookupOf(target), forward: true };
  return unwrap(
    await new Promise<Result<FoundOffset>>((resolve) => operations.findOffset(request, resolve)),
  );
}

function lookupOf({ position, timestampMs = null }: Target): Pick<OffsetRequest, 'at' | 'value'> {
  if (position === wire.Position.POSITION_START) return { at: 'start' };
  if (position === wire.Position.POSITION_END) return { at: 'end' };
  if (timestampMs === null) {
    throw new KeelsonError(
      'INVALID_REQUEST',
      'Name POSITION_START, POSITION_END or a timestamp_ms.',
    );
  }
  enforce(checkWholeNumber('timestamp_ms', timestampMs));
  return { at: 'timestamp', value: timestampMs };
}

/** The same for a target that may be an offset already, which is then not looked at further. */
export async function resolveOffset(
  operations: Operations,
  where: Parameters<typeof findOffset>[1],
  target: Target & { readonly offset?: number | null },
): Promise<number> {
  const { offset = null } = target;
  enforce(checkWholeNumber('offset', offset));
  return offset ?? (await findOffset(operations, where, target)).offset;
}
