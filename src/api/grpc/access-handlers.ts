import type { keelson } from '#generated/api';
import {
  CLUSTER_NAME,
  keyOfAcl,
  keyOfEntity,
  WILDCARD,
  type Acl,
  type AclFilter,
} from '../../model/access-operations.ts';
import { KeelsonError, unwrap } from '../../model/errors.ts';
import { pageOf, type Handlers } from './handler.ts';

export const accessHandlers = {
  async WhoAmI(_request, { operations: { access } }) {
    return {
      principal: access.caller.principal,
      host: access.caller.host,
      enforced: access.isEnforced,
    };
  },

  async SetPassword({ user, password }, { operations }, leftMs) {
    unwrap(await operations.access.setPassword(user, password, leftMs()));
    return {};
  },

  async DeleteUser({ user }, { operations }, leftMs) {
    unwrap(await operations.access.deleteUser(user, leftMs()));
    return {};
  },

  async ListUsers(_request, { operations }, leftMs) {
    const users = unwrap(await operations.access.listUsers(leftMs()));
    return {
      users: users
        .map(({ name, credentials }) => ({ name, credentials: [...credentials] }))
        .sort((a, b) => (a.name < b.name ? -1 : 1)),
    };
  },

  async CreateAcls({ acls }, { operations }, leftMs) {
    if (acls.length === 0) throw new KeelsonError('INVALID_REQUEST', 'Name at least one ACL.');
    unwrap(await operations.access.createAcls(acls.map(aclOf), leftMs()));
    return {};
  },

  async DeleteAcls({ filter }, { operations }, leftMs) {
    const picks = filterOf(filter);
    // A request that was left empty by mistake must not delete everything.
    if (Object.values(picks).every((field) => field === undefined)) {
      throw new KeelsonError('INVALID_REQUEST', 'The filter must name at least one field.');
    }
    return { deleted: [...unwrap(await operations.access.deleteAcls(picks, leftMs()))] };
  },

  async ListAcls({ filter, pageToken }, { operations }, leftMs) {
    const all = unwrap(await operations.access.listAcls(filterOf(filter), leftMs()));
    const { items: acls, nextPageToken } = pageAfter(pageToken, all, keyOfAcl);
    return { acls, nextPageToken };
  },

  async SetQuota({ user, clientId, set, unset }, { operations }, leftMs) {
    const change = { user: user ?? undefined, clientId: clientId ?? undefined, set, unset };
    unwrap(await operations.access.changeQuota(change, leftMs()));
    return {};
  },

  async ListQuotas({ pageToken }, { operations }, leftMs) {
    const all = unwrap(await operations.access.listQuotas(leftMs()));
    const { items: quotas, nextPageToken } = pageAfter(pageToken, all, keyOfEntity);
    return { quotas, nextPageToken };
  },
} satisfies Partial<Handlers>;

/** The most that an entry takes besides the texts in its key. */
const ENTRY_BYTES = 100;

function pageAfter<Item>(token: string, all: readonly Item[], keyOf: (item: Item) => string) {
  const later = all
    .map((item) => ({ item, key: keyOf(item) }))
    .filter(({ key }) => key > token)
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const { items, more } = pageOf(later, ({ key }) => ENTRY_BYTES + Buffer.byteLength(key));
  return { items: items.map(({ item }) => item), nextPageToken: more ? items.at(-1)!.key : '' };
}

/** The operations check the values, in both of these. */
function aclOf(acl: keelson.v1.Acl.$Properties): Acl {
  const { resourceType, principal, operation } = acl;
  return {
    resourceType,
    resourceName: acl.resourceName || (resourceType === 'cluster' ? CLUSTER_NAME : ''),
    patternType: acl.patternType || 'literal',
    principal,
    host: acl.host || WILDCARD,
    operation,
    permission: acl.permission || 'allow',
  } as Acl;
}

function filterOf(filter: keelson.v1.Acl.$Properties | null): AclFilter {
  const given = Object.entries(filter ?? {}).filter(
    ([, value]) => typeof value === 'string' && value,
  );
  return Object.fromEntries(given) as AclFilter;
}
