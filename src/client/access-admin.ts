import type { keelson } from '#generated/api';
import {
  quotaKeys,
  type Acl,
  type AclFilter,
  type QuotaEntity,
  type QuotaKey,
  type UserDescription,
} from '../model/access-operations.ts';
import { KeelsonError } from '../model/errors.ts';
import type { CallOptions } from './cancellation.ts';
import type { Nodes } from './nodes.ts';

type Defaulted = 'resourceName' | 'patternType' | 'host' | 'permission';

/** By default it is literal, and allows from any host. The cluster needs no name. */
export type NewAcl = Omit<Acl, Defaulted> & Partial<Pick<Acl, Defaulted>>;

export interface QuotaDescription extends QuotaEntity {
  readonly limits: Partial<Record<QuotaKey, number>>;
}

/** A cluster's users, ACLs and quotas. A change resolves once every node enforces it. */
export class AccessAdmin {
  readonly #nodes: Nodes;

  constructor(nodes: Nodes) {
    this.#nodes = nodes;
  }

  /** If `enforced` is false, the node lets everybody do everything. */
  async whoAmI(
    options?: CallOptions,
  ): Promise<{ principal: string; host: string; enforced: boolean }> {
    const { principal, host, enforced } = await this.#nodes.request('WhoAmI', {}, 'reads', options);
    return { principal, host, enforced };
  }

  /** Creates the user if there is none. */
  async setPassword(user: string, password: string, options?: CallOptions): Promise<void> {
    await this.#nodes.request('SetPassword', { user, password }, 'writes', options);
  }

  /** Its ACLs and quotas stay, and would apply to a new user of that name. */
  async deleteUser(user: string, options?: CallOptions): Promise<void> {
    await this.#nodes.request('DeleteUser', { user }, 'writes', options);
  }

  async listUsers(options?: CallOptions): Promise<UserDescription[]> {
    const { users } = await this.#nodes.request('ListUsers', {}, 'reads', options);
    return (users as keelson.v1.User[]).map(({ name, credentials }) => ({
      name,
      credentials: credentials.map(({ mechanism, iterations }) => ({ mechanism, iterations })),
    })) as UserDescription[];
  }

  /** All or none. One that exists is no error. */
  async createAcls(acls: readonly NewAcl[], options?: CallOptions): Promise<void> {
    acls.forEach(checkFields);
    await this.#nodes.request('CreateAcls', { acls: [...acls] }, 'writes', options);
  }

  /** Resolves to those that it deleted. The filter must name at least one field. */
  async deleteAcls(filter: AclFilter, options?: CallOptions): Promise<Acl[]> {
    checkFields(filter);
    const { deleted } = await this.#nodes.request('DeleteAcls', { filter }, 'writes', options);
    return deleted.map(toAcl);
  }

  async listAcls(filter: AclFilter = {}, options?: CallOptions): Promise<Acl[]> {
    checkFields(filter);
    const all: Acl[][] = [];
    let pageToken = '';
    do {
      const page = await this.#nodes.request('ListAcls', { filter, pageToken }, 'reads', options);
      all.push(page.acls.map(toAcl));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return all.flat();
  }

  /** An empty name stands for the default. A limit of null is removed, and one left out stays. */
  async setQuota(
    { user, clientId }: QuotaEntity,
    limits: { readonly [Key in QuotaKey]?: number | null | undefined },
    options?: CallOptions,
  ): Promise<void> {
    const given = Object.entries(limits).filter(([, value]) => value !== undefined);
    const set = Object.fromEntries(given.filter(([, value]) => value !== null));
    const unset = quotaKeys.filter((key) => limits[key] === null);
    const request = { user, clientId, set: set as Record<string, number>, unset };
    await this.#nodes.request('SetQuota', request, 'writes', options);
  }

  async listQuotas(options?: CallOptions): Promise<QuotaDescription[]> {
    const all: QuotaDescription[][] = [];
    let pageToken = '';
    do {
      const page = await this.#nodes.request('ListQuotas', { pageToken }, 'reads', options);
      all.push(page.quotas.map(toQuota));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return all.flat();
  }
}

const aclFields = [
  'resourceType',
  'resourceName',
  'patternType',
  'principal',
  'host',
  'operation',
  'permission',
] as const;

/** On the wire, a field that is misspelt or empty is absent. A filter would then pick too much. */
function checkFields(acl: object): void {
  for (const [field, value] of Object.entries(acl)) {
    if (value !== '' && aclFields.some((known) => known === field)) continue;
    const message = `An ACL has the fields ${aclFields.join(', ')}, none of them empty. Check ${field}.`;
    throw new KeelsonError('INVALID_REQUEST', message);
  }
}

const toAcl = (acl: keelson.v1.Acl.$Properties) =>
  Object.fromEntries(aclFields.map((field) => [field, acl[field]])) as Record<
    keyof Acl,
    string
  > as Acl;

const toQuota = ({ user, clientId, limits }: keelson.v1.Quota.$Properties): QuotaDescription => ({
  ...(typeof user === 'string' && { user }),
  ...(typeof clientId === 'string' && { clientId }),
  limits: { ...limits },
});
