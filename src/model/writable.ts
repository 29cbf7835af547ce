import type { TopicState } from './cluster.ts';
import { failure, type Failure } from './errors.ts';
import { checkNotInternal } from './internal-topics.ts';

/** A mirror keeps its source's offsets, so even a transaction's marker must stay out of it. */
export function checkTakesWrites(
  { name, settings }: TopicState,
  isCopy = false,
): Failure | undefined {
  const isMirror = Boolean(settings['mirror.source']?.trim());
  if (isMirror === isCopy) return checkNotInternal(name, 'write to');
  return failure(
    'POLICY_VIOLATION',
    isMirror
      ? `Topic ${name} is a mirror. To write to it, end that with "keelson topic alter ${name} --unset mirror.source".`
      : `Topic ${name} is not a mirror, so it takes no copies.`,
  );
}
