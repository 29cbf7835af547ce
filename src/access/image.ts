import type { wire } from '#generated/internal';
import type { ScramMechanism, StoredCredential } from '../model/access.ts';
import {
  keyOfEntity,
  type Acl,
  type AclFilter,
  type Quota,
  type QuotaEntity,
} from '../model/access-operations.ts';
import type { Uuid } from '../model/ids.ts';
import { AclTable } from './acl-table.ts';

export type AccessRecord = wire.AccessRecord.$Properties;

export interface User {
  readonly name: string;
  readonly id: Uuid;
  readonly credentials: readonly StoredCredential[];
}

/** Users, ACLs and quotas, as the metadata log describes them. */
export class AccessImage {
  /** Rises with every change, so that what was worked out from the image can tell that it is old. */
  version = 0;
  acls = new AclTable();
  /** Private, so that no dump of the image shows a credential. */
  readonly #users = new Map<string, User>();
  readonly #quotas = new Map<string, Quota>();
  #decoyKey = Buffer.alloc(0);

  /** Empty until there has been a user. */
  get decoyKey(): Buffer {
    return this.#decoyKey;
  }

  get users(): ReadonlyMap<string, User> {
    return this.#users;
  }

  /** By `keyOfEntity`. */
  get quotas(): ReadonlyMap<string, Quota> {
    return this.#quotas;
  }

  apply({ user, acl, aclDeletion, quota, decoyKey }: AccessRecord): void {
    this.version++;
    if (decoyKey?.length) this.#decoyKey = Buffer.from(decoyKey);
    if (acl) this.acls.add(aclOf(acl));
    if (aclDeletion) this.acls.delete(aclOf(aclDeletion));
    if (user) this.#applyUser(user as wire.UserRecord);
    if (quota) this.#applyQuota(quota as wire.QuotaRecord);
  }

  clear(): void {
    this.version++;
    this.acls = new AclTable();
    this.#users.clear();
    this.#quotas.clear();
    this.#decoyKey = Buffer.alloc(0);
  }

  /** The shortest log that gives this image. */
  toRecords(): AccessRecord[] {
    return [
      ...(this.#decoyKey.length > 0 ? [{ decoyKey: this.#decoyKey }] : []),
      ...Array.from(this.#users.values(), userRecord),
      ...Array.from(this.acls.values(), (acl) => ({ acl })),
      ...Array.from(this.#quotas.values(), (quota) => ({ quota })),
    ];
  }

  #applyUser({ name, id, credentials }: wire.UserRecord): void {
    if (credentials.length === 0) return void this.#users.delete(name);
    // The bytes are views, which would keep a whole batch or snapshot alive.
    const stored = credentials.map(({ mechanism, salt, iterations, storedKey, serverKey }) => ({
      userId: id,
      mechanism: mechanism as ScramMechanism,
      salt: Buffer.from(salt),
      iterations,
      storedKey: Buffer.from(storedKey),
      serverKey: Buffer.from(serverKey),
    }));
    this.#users.set(name, { name, id, credentials: stored });
  }

  #applyQuota(record: wire.QuotaRecord): void {
    const quota = { ...entityOf(record), limits: record.limits };
    if (Object.keys(quota.limits).length > 0) this.#quotas.set(keyOfEntity(quota), quota);
    else this.#quotas.delete(keyOfEntity(quota));
  }
}

export const userRecord = (user: {
  name: string;
  id: Uuid;
  credentials: readonly wire.CredentialRecord.$Properties[];
}): AccessRecord => ({ user: { ...user, credentials: [...user.credentials] } });

export const entityOf = (from: { user: string | null; clientId: string | null }): QuotaEntity => ({
  user: from.user ?? undefined,
  clientId: from.clientId ?? undefined,
});

/** A decoded message as a plain object. For a query, the fields that it lacks are undefined. */
export function aclOf(from: wire.AclRecord.$Properties): Acl;
export function aclOf(from: wire.AclQuery): AclFilter;
export function aclOf(from: wire.AclRecord.$Properties | wire.AclQuery): object {
  return {
    resourceType: from.resourceType ?? undefined,
    resourceName: from.resourceName ?? undefined,
    patternType: from.patternType ?? undefined,
    principal: from.principal ?? undefined,
    host: from.host ?? undefined,
    operation: from.operation ?? undefined,
    permission: from.permission ?? undefined,
  };
}
