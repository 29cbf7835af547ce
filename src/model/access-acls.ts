/** What makes an ACL or a filter well formed, and which ACLs a filter picks. */
import { USER_PREFIX } from './access.ts';
import {
  aclOperations,
  CLUSTER_NAME,
  resourceTable,
  WILDCARD,
  type Acl,
  type AclFilter,
} from './access-operations.ts';
import { failure, type Failure } from './errors.ts';
import { quote } from './ids.ts';

const MAX_NAME_BYTES = 256;
const MAX_PRINCIPAL_BYTES = 512;

const invalid = (message: string) => failure('INVALID_REQUEST', message);

const choices = {
  resourceType: ['resource type', Object.keys(resourceTable)],
  operation: ['operation', aclOperations],
  permission: ['permission', ['allow', 'deny']],
} as const;

function checkChoice(what: string, allowed: readonly string[], given: string | undefined) {
  if (given === undefined || allowed.includes(given)) return undefined;
  return invalid(`The ${what} must be one of ${allowed.join(', ')}, not ${quote(given)}.`);
}

export function checkFilter(filter: AclFilter): Failure | undefined {
  for (const [field, [what, allowed]] of Object.entries(choices)) {
    const wrong = checkChoice(what, allowed, filter[field as keyof typeof choices]);
    if (wrong) return wrong;
  }
  return checkChoice('pattern type', ['literal', 'prefixed', 'match'], filter.patternType);
}

/** One that could never apply is refused: as a denial, it would protect nothing without a word. */
export function checkAcl(acl: Acl): Failure | undefined {
  const { principal, host } = acl;
  const wrong =
    checkChoice('pattern type', ['literal', 'prefixed'], acl.patternType) ??
    checkFilter(acl) ??
    checkResourceName(acl);
  if (wrong) return wrong;
  if (!principal.startsWith(USER_PREFIX) || principal === USER_PREFIX) {
    return invalid(`The principal must be User:NAME or User:*, not ${quote(principal)}.`);
  }
  if (Buffer.byteLength(principal) > MAX_PRINCIPAL_BYTES) {
    return invalid(`A principal may have ${MAX_PRINCIPAL_BYTES} bytes.`);
  }
  if (host === WILDCARD || canonicalAddress(host)) return undefined;
  return invalid(`The host must be one IP address or *, not ${quote(host)}.`);
}

function checkResourceName({ resourceType, resourceName: name, patternType }: Acl) {
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    return invalid(`An ACL's resource name must have from 1 to ${MAX_NAME_BYTES} bytes.`);
  }
  if (patternType === 'literal' && name === WILDCARD) return undefined;
  if (resourceType === 'topic' && !/^[\w.-]+$/.test(name)) {
    return invalid(
      `No topic can be named ${quote(name)}. For all that begin alike, give the beginning in a prefixed ACL; for all, the literal name *.`,
    );
  }
  if (resourceType !== 'cluster' || bearsOn({ resourceName: name, patternType }, CLUSTER_NAME)) {
    return undefined;
  }
  return invalid(`The cluster's name in an ACL is ${CLUSTER_NAME}, not ${quote(name)}.`);
}

const OCTET = /^(0|[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])$/;

/** One spelling for each address. An IPv4 client of an IPv6 socket gets its IPv4 one. */
export function canonicalAddress(text: string): string | undefined {
  if (!text.includes(':')) {
    const parts = text.split('.');
    return parts.length === 4 && parts.every((part) => OCTET.test(part)) ? text : undefined;
  }
  const [, address] = /^([\da-f:.]{2,45})(%[\w.-]{1,32})?$/i.exec(text) ?? [];
  const url = `http://[${address}]`;
  if (!URL.canParse(url)) return undefined;
  const short = new URL(url).hostname.slice(1, -1);
  const mapped = /^::ffff:(\w+):(\w+)$/.exec(short);
  const halves = mapped?.slice(1).map((hex) => Number.parseInt(hex, 16));
  return halves?.flatMap((half) => [half >> 8, half & 0xff]).join('.') ?? short;
}

function bearsOn(acl: Pick<Acl, 'resourceName' | 'patternType'>, name: string): boolean {
  const { resourceName, patternType } = acl;
  if (patternType === 'prefixed') return name.startsWith(resourceName);
  return resourceName === name || resourceName === WILDCARD;
}

export function matches(filter: AclFilter, acl: Acl): boolean {
  const agrees = (field: keyof Acl) => (filter[field] ?? acl[field]) === acl[field];
  const hasResource =
    filter.patternType === 'match'
      ? filter.resourceName === undefined || bearsOn(acl, filter.resourceName)
      : agrees('patternType') && agrees('resourceName');
  return (
    hasResource &&
    agrees('resourceType') &&
    agrees('principal') &&
    agrees('host') &&
    agrees('operation') &&
    agrees('permission')
  );
}
