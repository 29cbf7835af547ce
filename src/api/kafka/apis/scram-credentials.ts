/**
 * DescribeUserScramCredentials and AlterUserScramCredentials. Unlike Kafka:
 * - One request may change both of a user's mechanisms.
 * - A user that loses its last credential loses its rights on open connections too.
 */
import { scramMechanisms, type ScramMechanism } from '../../../model/access.ts';
import { credentialFromSalted } from '../../../model/access-credentials.ts';
import { failure } from '../../../model/errors.ts';
import { quote } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import type { Decoded } from '../codec/schema.ts';
import { errorFields, kafkaError } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { AlterUserScramCredentials, DescribeUserScramCredentials } from '../messages/access.ts';
import { answerEach, repeatedKeys } from '../repeats.ts';

/** By Kafka's code, less one. */
const mechanisms: readonly ScramMechanism[] = ['SCRAM-SHA-256', 'SCRAM-SHA-512'];

const repeat = {
  errorCode: kafkaError.DUPLICATE_RESOURCE,
  errorMessage: 'The request names this more than once.',
};

export const describeUserScramCredentials = answering(
  DescribeUserScramCredentials,
  async (request, { operations }) => {
    const users = await operations.access.listUsers(DEFAULT_TIMEOUT_MS);
    if (!users.ok) return errorFields(users);
    const known = new Map(users.value.map(({ name, credentials }) => [name, credentials]));
    const names = request.users?.length ? request.users.map(({ name }) => name) : [...known.keys()];
    const repeated = repeatedKeys(names, String);
    const results = Array.from(new Set(names), (user) => {
      if (repeated.has(user)) return { user, ...repeat };
      const credentialInfos = known.get(user)?.map(({ mechanism, iterations }) => ({
        mechanism: mechanisms.indexOf(mechanism) + 1,
        iterations,
      }));
      if (credentialInfos) return { user, credentialInfos };
      return { user, ...errorFields(failure('UNKNOWN_USER', `There is no user ${quote(user)}.`)) };
    });
    return { results };
  },
);

type Request = Decoded<typeof AlterUserScramCredentials.request>;
type Change = Request['deletions'][number] | Request['upsertions'][number];

export const alterUserScramCredentials = answering(
  AlterUserScramCredentials,
  async ({ deletions, upsertions }, { operations, pace }) => {
    const byUser = new Map<string, Change[]>();
    for (const change of [...deletions, ...upsertions]) {
      if (!byUser.get(change.name)?.push(change)) byUser.set(change.name, [change]);
    }
    return {
      results: await answerEach(pace, [...byUser.keys()], async (user) => ({
        user,
        ...(await alter(operations, user, byUser.get(user)!)),
      })),
    };
  },
);

async function alter({ access }: Operations, user: string, changes: readonly Change[]) {
  if (repeatedKeys(changes, ({ mechanism }) => String(mechanism)).size > 0) return repeat;
  const set = [];
  const remove: ScramMechanism[] = [];
  for (const change of changes) {
    const mechanism = mechanisms[change.mechanism - 1];
    if (!mechanism) {
      const errorMessage = `There is no SCRAM mechanism ${change.mechanism}.`;
      return { errorCode: kafkaError.UNSUPPORTED_SASL_MECHANISM, errorMessage };
    }
    const { keyBytes } = scramMechanisms[mechanism];
    if (!('salt' in change)) remove.push(mechanism);
    else if (change.saltedPassword.length === keyBytes) {
      set.push(credentialFromSalted({ ...change, mechanism }, change.saltedPassword));
    } else {
      const message = `A salted password of ${mechanism} has ${keyBytes} bytes.`;
      return errorFields(failure('UNACCEPTABLE_CREDENTIAL', message));
    }
  }
  return errorFields(await access.changeCredentials({ user, set, remove }, DEFAULT_TIMEOUT_MS));
}
