/**
 * DescribeAcls, CreateAcls and DeleteAcls. Unlike Kafka:
 * - A change returns only when every broker enforces it, and a description is linearizable.
 * - An ACL that could never apply is refused, such as one with a host name or for delegation tokens.
 */
import { checkAcl } from '../../../model/access-acls.ts';
import { aclOperations, type Acl, type AclFilter } from '../../../model/access-operations.ts';
import { failure, success, type Result } from '../../../model/errors.ts';
import type { Decoded } from '../codec/schema.ts';
import { errorFields, kafkaError } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { CreateAcls, DeleteAcls, DescribeAcls } from '../messages/access.ts';

/** Each list has Kafka's codes from 2 on. Code 1 means any. */
const ANY = 1;
const resourceTypes = ['topic', 'group', 'cluster', 'transactional-id'] as const;
const patternTypes = ['match', 'literal', 'prefixed'] as const;
const permissions = ['deny', 'allow'] as const;

/** Kafka has more resource types and operations, for features that are not here. */
const LAST_RESOURCE_TYPE = 7;
const LAST_OPERATION = 15;

/** Few enough for one command, with every name at its longest. */
const ACLS_PER_CHANGE = 1000;
/** Each one is compared with every ACL. */
const MAX_FILTERS = 1000;

const disabled = {
  errorCode: kafkaError.SECURITY_DISABLED,
  errorMessage: 'This broker enforces no ACLs, since none of its listeners authenticates.',
};

const nameOf = <Name>(names: readonly Name[], code: number): Name | undefined => names[code - 2];
const codeOf = <Name>(names: readonly Name[], name: Name) => names.indexOf(name) + 2;

const onWire = (acl: Acl) => ({
  resourceType: codeOf(resourceTypes, acl.resourceType),
  resourceName: acl.resourceName,
  patternType: codeOf(patternTypes, acl.patternType),
  principal: acl.principal,
  host: acl.host,
  operation: codeOf(aclOperations, acl.operation),
  permissionType: codeOf(permissions, acl.permission),
});

/** Carries out the filter, unless it is malformed or asks for what no ACL here can be. */
async function applyFilter(
  wanted: Decoded<typeof DescribeAcls.request>,
  apply: (filter: AclFilter) => Promise<Result<readonly Acl[]>>,
): Promise<Result<readonly Acl[]>> {
  const { resourceTypeFilter: type, patternTypeFilter, operation, permissionType } = wanted;
  const limits = [
    [type, LAST_RESOURCE_TYPE],
    [patternTypeFilter, patternTypes.length + 1],
    [operation, LAST_OPERATION],
    [permissionType, permissions.length + 1],
  ] as const;
  if (limits.some(([code, last]) => code < ANY || code > last)) {
    return failure('INVALID_REQUEST', 'The filter has a code that Kafka does not know.');
  }
  const isForeign = type > resourceTypes.length + 1 || operation > aclOperations.length + 1;
  // No ACL has an empty name, and the caller's right is still checked.
  if (isForeign) return apply({ resourceName: '' });
  return apply({
    resourceType: nameOf(resourceTypes, type),
    resourceName: wanted.resourceNameFilter ?? undefined,
    patternType: nameOf(patternTypes, patternTypeFilter),
    principal: wanted.principalFilter ?? undefined,
    host: wanted.hostFilter ?? undefined,
    operation: nameOf(aclOperations, operation),
    permission: nameOf(permissions, permissionType),
  });
}

export const describeAcls = answering(DescribeAcls, async (request, { operations: { access } }) => {
  if (!access.isEnforced) return disabled;
  const found = await applyFilter(request, (filter) => access.listAcls(filter, DEFAULT_TIMEOUT_MS));
  if (!found.ok) return errorFields(found);
  const byPattern = new Map<string, ReturnType<typeof onWire>[]>();
  for (const acl of found.value.map(onWire)) {
    const key = `${acl.resourceType} ${acl.patternType} ${acl.resourceName}`;
    if (!byPattern.get(key)?.push(acl)) byPattern.set(key, [acl]);
  }
  return { resources: Array.from(byPattern.values(), (acls) => ({ ...acls[0]!, acls })) };
});

function aclOf(wanted: Decoded<typeof CreateAcls.request>['creations'][number]): Result<Acl> {
  const { resourceName, principal, host } = wanted;
  const resourceType = nameOf(resourceTypes, wanted.resourceType);
  const patternType = nameOf(patternTypes, wanted.resourcePatternType);
  const operation = nameOf(aclOperations, wanted.operation);
  const permission = nameOf(permissions, wanted.permissionType);
  if (!resourceType || !patternType || patternType === 'match' || !operation || !permission) {
    const message = 'An ACL cannot have that resource type, pattern type, operation or permission.';
    return failure('INVALID_REQUEST', message);
  }
  const acl = { resourceType, resourceName, patternType, principal, host, operation, permission };
  return checkAcl(acl) ?? success(acl);
}

export const createAcls = answering(CreateAcls, async ({ creations }, { operations, pace }) => {
  const { access } = operations;
  if (!access.isEnforced) return { results: creations.map(() => disabled) };
  const results = [];
  for (let at = 0; at < creations.length; at += ACLS_PER_CHANGE) {
    await pace();
    const wanted = creations.slice(at, at + ACLS_PER_CHANGE).map(aclOf);
    const acls = wanted.flatMap((acl) => (acl.ok ? acl.value : []));
    const created = await access.createAcls(acls, DEFAULT_TIMEOUT_MS);
    results.push(...wanted.map((acl) => errorFields(created.ok ? acl : created)));
  }
  return { results };
});

export const deleteAcls = answering(DeleteAcls, async ({ filters }, { operations, pace }) => {
  const { access } = operations;
  if (!access.isEnforced) return { filterResults: filters.map(() => disabled) };
  if (filters.length > MAX_FILTERS) {
    const tooMany = failure('INVALID_REQUEST', `A request may have ${MAX_FILTERS} filters.`);
    return { filterResults: filters.map(() => errorFields(tooMany)) };
  }
  const filterResults = filters.map(async (wanted) => {
    await pace();
    const deleted = await applyFilter(wanted, (one) => access.deleteAcls(one, DEFAULT_TIMEOUT_MS));
    return deleted.ok ? { matchingAcls: deleted.value.map(onWire) } : errorFields(deleted);
  });
  return { filterResults: await Promise.all(filterResults) };
});
