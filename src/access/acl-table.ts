import { principalOf, type Caller } from '../model/access.ts';
import {
  aclOperations,
  keyOfAcl,
  WILDCARD,
  type Acl,
  type AclOperation,
  type ResourceType,
} from '../model/access-operations.ts';
import { canonicalAddress } from '../model/access-acls.ts';

/** A set of operations, a bit for each. */
export type OperationSet = number;

export const bitOf = Object.fromEntries(
  aclOperations.map((operation, at) => [operation, 1 << at]),
) as Record<AclOperation, OperationSet>;

export const EVERY_OPERATION: OperationSet = (1 << aclOperations.length) - 1;

/** What being allowed an operation also allows. A denial denies nothing else. */
const implied: Partial<Record<AclOperation, AclOperation>> = {
  Read: 'Describe',
  Write: 'Describe',
  Delete: 'Describe',
  Alter: 'Describe',
  AlterConfigs: 'DescribeConfigs',
};

const ANYBODY = principalOf(WILDCARD);

interface Entry {
  readonly acl: Acl;
  readonly address: string;
  readonly operations: OperationSet;
}

const patternKey = (type: ResourceType, patternType: Acl['patternType'], name: string) =>
  `${type} ${patternType} ${name}`;

const patternOf = (acl: Acl) => patternKey(acl.resourceType, acl.patternType, acl.resourceName);

/** A cluster's ACLs. A decision looks only at those of its own resource and principal. */
export class AclTable {
  readonly #all = new Map<string, Acl>();
  /** By pattern, by principal, by key. */
  readonly #index = new Map<string, Map<string, Map<string, Entry>>>();
  /** Of every prefix that it has ever held. */
  readonly #prefixLengths = new Set<number>();

  get size(): number {
    return this.#all.size;
  }

  values(): Iterable<Acl> {
    return this.#all.values();
  }

  has(acl: Acl): boolean {
    return this.#all.has(keyOfAcl(acl));
  }

  add(acl: Acl): void {
    const { operation, permission, principal, host } = acl;
    const also = (permission === 'allow' && implied[operation]) || operation;
    const operations = operation === 'All' ? EVERY_OPERATION : bitOf[operation] | bitOf[also];
    const byPrincipal = this.#index.get(patternOf(acl)) ?? new Map<string, Map<string, Entry>>();
    const entries = byPrincipal.get(principal) ?? new Map<string, Entry>();
    const key = keyOfAcl(acl);
    entries.set(key, { acl, address: canonicalAddress(host) ?? host, operations });
    this.#index.set(patternOf(acl), byPrincipal.set(principal, entries));
    this.#all.set(key, acl);
    if (acl.patternType === 'prefixed') this.#prefixLengths.add(acl.resourceName.length);
  }

  delete(acl: Acl): void {
    const key = keyOfAcl(acl);
    if (!this.#all.delete(key)) return;
    const byPrincipal = this.#index.get(patternOf(acl))!;
    const entries = byPrincipal.get(acl.principal)!;
    entries.delete(key);
    if (entries.size === 0) byPrincipal.delete(acl.principal);
    if (byPrincipal.size === 0) this.#index.delete(patternOf(acl));
  }

  /**
   * What is allowed and not denied to a caller, whose host is canonical. Undefined if no ACL, of
   * anybody's, bears on the resource.
   */
  decide({ principal, host }: Caller, type: ResourceType, name: string): OperationSet | undefined {
    const patterns = [patternKey(type, 'literal', name), patternKey(type, 'literal', WILDCARD)];
    for (const length of this.#prefixLengths) {
      if (length <= name.length) patterns.push(patternKey(type, 'prefixed', name.slice(0, length)));
    }
    const bearing = patterns.flatMap((pattern) => this.#index.get(pattern) ?? []);
    if (bearing.length === 0) return undefined;
    const found = { allow: 0, deny: 0 };
    for (const byPrincipal of bearing) {
      for (const whom of [principal, ANYBODY]) {
        for (const { acl, address, operations } of byPrincipal.get(whom)?.values() ?? []) {
          if (address === WILDCARD || address === host) found[acl.permission] |= operations;
        }
      }
    }
    return found.allow & ~found.deny;
  }

  /** Names that stand for all the resources of a type: if any allows the caller something, one of these does. */
  *specimens({ principal }: Caller, type: ResourceType): Iterable<string> {
    // No topic has this character, so no other ACL bears on such a name but a shorter prefix.
    const unheardOf = '\0';
    yield unheardOf;
    for (const acl of this.#all.values()) {
      if (acl.resourceType !== type || acl.permission === 'deny') continue;
      if (acl.principal !== principal && acl.principal !== ANYBODY) continue;
      yield acl.patternType === 'prefixed' ? acl.resourceName + unheardOf : acl.resourceName;
    }
  }
}
