import { KeelsonError } from '../../model/errors.ts';
import type { Json, JsonObject } from '../history.ts';
import { shortened } from '../report/wording.ts';

export function refuse(line: number, why: string): never {
  throw new KeelsonError('INVALID_REQUEST', `Line ${line}: ${why}`);
}

/** A value from the file, for a message. */
export const quoted = (value: unknown): string => shortened(JSON.stringify(value) ?? 'nothing', 60);

export const isMap = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const isList = (value: unknown): value is readonly Json[] => Array.isArray(value);

export const isPair = (value: unknown): value is readonly [Json, Json] =>
  isList(value) && value.length === 2;
