/** What a user can do about a cluster that does not answer, or does not know a name or password. */
import type { Admin } from '../client/admin.ts';
import { BootstrapError } from '../client/bootstrap-error.ts';
import type { ErrorCode, KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { didYouMean } from '../model/spelling.ts';
import { namesOf } from './cluster-names.ts';
import type { Connection } from './connection.ts';

const LIST_TIMEOUT_MS = 2000;

const lists: Partial<Record<ErrorCode, typeof namesOf.topic>> = {
  UNKNOWN_TOPIC: namesOf.topic,
  UNKNOWN_GROUP: namesOf.group,
  UNKNOWN_TRANSACTIONAL_ID: namesOf['transactional-id'],
};

/** Text to append to the error's message, or none. */
export async function adviceOn(
  error: KeelsonError,
  admin: Admin,
  { profile, security: { password } }: Connection,
): Promise<string> {
  if (error instanceof BootstrapError) {
    return profile === undefined
      ? ' Give --bootstrap the gRPC address of any node that runs. ' +
          'For a local cluster, give its --dir, and "keelson cluster up" restarts dead nodes.'
      : ` That is the address in profile ${quote(profile)}.`;
  }
  if (error.code === 'UNAUTHENTICATED' && password !== password?.trim()) {
    return ' The password starts or ends with a space, which counts.';
  }
  const [, written] = /"([^"\\]+)"\.$/.exec(error.message) ?? [];
  const list = lists[error.code];
  if (!list || written === undefined) return '';
  const signal = AbortSignal.timeout(LIST_TIMEOUT_MS);
  return didYouMean(written, await list(admin, { signal }).catch(() => []));
}
