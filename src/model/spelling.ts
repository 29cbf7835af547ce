import { closestMatch } from 'leven';
import { quote } from './ids.ts';

/** A sentence to append to a refusal, or nothing if no known name is near what was written. */
export function didYouMean(written: string, known: readonly string[]): string {
  // Two letters that have changed places count as two edits.
  const maxDistance = Math.min(written.length < 12 ? 2 : 3, Math.floor(written.length / 2));
  const meant =
    known.find((name) => name.toLowerCase() === written.toLowerCase()) ??
    closestMatch(written, known, { maxDistance });
  return meant === undefined || meant === written ? '' : ` Did you mean ${quote(meant)}?`;
}
