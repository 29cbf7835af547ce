/** The controller's decisions on users, ACLs and quotas. */
import type { wire } from '#generated/internal';
import { ANONYMOUS, principalOf, scramMechanisms, type ScramMechanism } from '../model/access.ts';
import { MAX_ITERATIONS, MIN_ITERATIONS } from '../model/access-credentials.ts';
import {
  keyOfAcl,
  keyOfEntity,
  quotaKeys,
  WILDCARD,
  type Acl,
  type AclFilter,
} from '../model/access-operations.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { newUuid, quote } from '../model/ids.ts';
import type { Random } from '../platform/ports.ts';
import { checkAcl, checkFilter, matches } from '../model/access-acls.ts';
import { aclOf, entityOf, userRecord, type AccessImage, type AccessRecord } from './image.ts';

/** With names at their longest, a snapshot still fits in one message between nodes. */
const MAX_ACLS = 50_000;
const MAX_USERS = 10_000;
const MAX_QUOTAS = 10_000;
/** So that what was deleted fits in a response. */
const MAX_DELETED_ACLS = 4000;
const MAX_NAME_BYTES = 256;
const MAX_SALT_BYTES = 128;
const DECOY_KEY_BYTES = 32;

const invalid = (message: string) => failure('INVALID_REQUEST', message);
const unacceptable = (message: string) => failure('UNACCEPTABLE_CREDENTIAL', message);
const tooMany = (limit: number, what: string) =>
  failure('POLICY_VIOLATION', `A cluster may have ${limit} ${what}.`);

type Change = Result<readonly AccessRecord[]>;

export function decideAccess(image: AccessImage, command: wire.AccessCommand, random: Random) {
  const change = changeFor(image, command, random);
  if (!change.ok) return change;
  return success({
    records: change.value.map((access) => ({ access })),
    decision: { deletedAcls: change.value.flatMap(({ aclDeletion }) => aclDeletion ?? []) },
  });
}

function changeFor(image: AccessImage, command: wire.AccessCommand, random: Random): Change {
  switch (command.kind) {
    case 'createAcls':
      return createAcls(
        image,
        command.createAcls!.acls.map((acl) => aclOf(acl)),
      );
    case 'deleteAcls':
      return deleteAcls(image, aclOf(command.deleteAcls!));
    case 'changeCredentials':
      return changeCredentials(image, command.changeCredentials!, random);
    case 'deleteUser':
      return deleteUser(image, command.deleteUser!);
    case 'changeQuota':
      return changeQuota(image, command.changeQuota!);
    case undefined:
      return invalid('The controller does not know that command.');
  }
}

function createAcls({ acls }: AccessImage, wanted: readonly Acl[]): Change {
  const wrong = wanted.map(checkAcl).find(Boolean);
  if (wrong) return wrong;
  const added = new Map(wanted.filter((acl) => !acls.has(acl)).map((acl) => [keyOfAcl(acl), acl]));
  if (acls.size + added.size > MAX_ACLS) return tooMany(MAX_ACLS, 'ACLs');
  return success(Array.from(added.values(), (acl) => ({ acl })));
}

function deleteAcls({ acls }: AccessImage, filter: AclFilter): Change {
  const found = [...acls.values()].filter((acl) => matches(filter, acl));
  if (found.length > MAX_DELETED_ACLS) {
    return invalid(`The filter picks ${found.length} ACLs, and may delete ${MAX_DELETED_ACLS}.`);
  }
  return checkFilter(filter) ?? success(found.map((aclDeletion) => ({ aclDeletion })));
}

function changeCredentials(image: AccessImage, change: wire.CredentialChange, random: Random) {
  const { user: name, set, remove } = change;
  const wrong = checkUserName(name) ?? set.map(checkCredential).find(Boolean);
  if (wrong) return wrong;
  const user = image.users.get(name);
  const held = user?.credentials ?? [];
  const missing = remove.find((gone) => !held.some(({ mechanism }) => mechanism === gone));
  if (missing !== undefined) {
    return failure('UNKNOWN_USER', `No user ${quote(name)} has a ${missing} credential.`);
  }
  if (!user && image.users.size >= MAX_USERS) return tooMany(MAX_USERS, 'users');
  // The newest comes last, and is the one that a plain password is checked against.
  const kept = held.filter((old) => !set.some(({ mechanism }) => mechanism === old.mechanism));
  const credentials = new Map([...kept, ...set].map((one) => [one.mechanism, one]));
  for (const mechanism of remove) credentials.delete(mechanism);
  const id = user?.id ?? newUuid(random);
  const first = image.decoyKey.length > 0 ? [] : [{ decoyKey: random.bytes(DECOY_KEY_BYTES) }];
  return success([...first, userRecord({ name, id, credentials: [...credentials.values()] })]);
}

function deleteUser({ users }: AccessImage, name: string): Change {
  const user = users.get(name);
  if (!user) return failure('UNKNOWN_USER', `There is no user ${quote(name)}.`);
  return success([userRecord({ ...user, credentials: [] })]);
}

function checkUserName(name: string): Failure | undefined {
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    return unacceptable(`A user's name must have from 1 to ${MAX_NAME_BYTES} bytes.`);
  }
  if (name === WILDCARD || principalOf(name) === ANONYMOUS) {
    return unacceptable(`${quote(name)} has a meaning of its own in ACLs, so no user can have it.`);
  }
  // HTTP's Basic scheme ends the name at a colon.
  if (!/[\p{Cc}:]|^\s|\s$/u.test(name)) return undefined;
  return unacceptable(
    `A user's name has no colon, no control character and no space at either end, unlike ${quote(name)}.`,
  );
}

function checkCredential(credential: wire.CredentialRecord): Failure | undefined {
  const { mechanism, iterations, salt } = credential;
  if (!Object.hasOwn(scramMechanisms, mechanism)) {
    return unacceptable(`There is no mechanism ${quote(mechanism)}.`);
  }
  if (iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
    return unacceptable(`The iterations must be from ${MIN_ITERATIONS} to ${MAX_ITERATIONS}.`);
  }
  if (salt.length === 0 || salt.length > MAX_SALT_BYTES) {
    return unacceptable(`A salt must have from 1 to ${MAX_SALT_BYTES} bytes.`);
  }
  const { keyBytes } = scramMechanisms[mechanism as ScramMechanism];
  const isWhole = [credential.storedKey, credential.serverKey].every(
    (key) => key.length === keyBytes,
  );
  return isWhole ? undefined : unacceptable(`The keys of ${mechanism} have ${keyBytes} bytes.`);
}

function changeQuota({ quotas }: AccessImage, change: wire.QuotaChange): Change {
  const entity = entityOf(change);
  const { user, clientId } = entity;
  if (user === undefined && clientId === undefined) {
    return invalid('A quota is for a user, a client id, or both.');
  }
  if ([user, clientId].some((name = '') => Buffer.byteLength(name) > MAX_NAME_BYTES)) {
    return invalid(`The names in a quota may have ${MAX_NAME_BYTES} bytes.`);
  }
  for (const key of [...Object.keys(change.set), ...change.unset]) {
    if (quotaKeys.some((known) => known === key)) continue;
    return invalid(`There is no quota ${quote(key)}. There are ${quotaKeys.join(', ')}.`);
  }
  for (const [key, value] of Object.entries(change.set)) {
    // Kafka's users write 2^63 - 1 for "no limit".
    if (!Number.isInteger(value) || value < 1) {
      return invalid(`${key} must be a whole number from 1 up, not ${value}.`);
    }
    if (key === 'max_connections' && clientId !== undefined) {
      return invalid('max_connections is for a user, with no client id.');
    }
  }
  const earlier = quotas.get(keyOfEntity(entity));
  if (!earlier && quotas.size >= MAX_QUOTAS) return tooMany(MAX_QUOTAS, 'entities with quotas');
  const kept = Object.entries(earlier?.limits ?? {}).filter(([key]) => !change.unset.includes(key));
  return success([
    { quota: { ...entity, limits: { ...Object.fromEntries(kept), ...change.set } } },
  ]);
}
