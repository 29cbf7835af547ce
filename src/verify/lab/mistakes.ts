import { fileURLToPath } from 'node:url';
import { KeelsonError } from '../../model/errors.ts';

const OWN_SOURCE = new URL('../../', import.meta.url).href;

/** An error of a teacher's, with the line of their file that it came from, and no stack trace. */
export function mistakeIn(what: string, error: unknown): KeelsonError {
  const { message = String(error), stack = '' } = error instanceof Error ? error : {};
  const [, url, line] =
    [...stack.matchAll(/(file:\/\/[^\s?]+?)(?:\?[\d.]+)?:(\d+)/g)].find(
      ([, file]) => !file!.startsWith(OWN_SOURCE) && !file!.includes('/node_modules/'),
    ) ?? [];
  const place = url ? ` at ${fileURLToPath(url)}:${line}` : '';
  return new KeelsonError('INVALID_REQUEST', `${what}${place}: ${message}`, 'failed', {
    cause: error,
  });
}
