/** Patterns that clients send. They are RE2's, which match in linear time, and are bounded in size. */
import { RE2JS, RE2JSException } from 're2js';
import { failure, success, type Result } from './errors.ts';
import { quote } from './ids.ts';

const MAX_PATTERN_LENGTH = 1000;
/** Matching a name takes at most this many steps for each character. */
const MAX_PROGRAM_SIZE = 1000;
/** RE2 refuses counted repeats that multiply to more. */
const MAX_REPEATS = 1000;
const MAX_EXPANDED_LENGTH = 100_000;

export function compilePattern(source: string): Result<RE2JS> {
  const refuse = (why: string) =>
    failure('INVALID_PATTERN', `The pattern ${quote(source)} ${why}.`);
  if (source.length > MAX_PATTERN_LENGTH)
    return refuse(`is longer than ${MAX_PATTERN_LENGTH} characters`);
  // Compiling writes counted repeats out, so it has to be bounded before it starts.
  let repeats = 1;
  for (const [, least, most] of source.matchAll(/\{(\d+),?(\d*)\}/g))
    repeats *= Math.max(1, Number(most || least));
  if (source.length * Math.min(repeats, MAX_REPEATS) > MAX_EXPANDED_LENGTH)
    return refuse('repeats too much');
  try {
    const program = RE2JS.compile(source);
    return program.programSize() > MAX_PROGRAM_SIZE
      ? refuse('is too costly to match')
      : success(program);
  } catch (error) {
    if (error instanceof RE2JSException) return refuse(`is not valid RE2: ${quote(error.message)}`);
    throw error;
  }
}
