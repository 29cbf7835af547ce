/** Users, ACLs and quotas, and what a caller can ask about its own rights. */
import type { Caller, ScramCredential, ScramMechanism } from './access.ts';
import type { TopicState } from './cluster.ts';
import type { ErrorCode, Failure, Result } from './errors.ts';

export interface AccessOperations extends OwnRights {
  /** Linearizable, as are the other lists. */
  listAcls(filter: AclFilter, timeoutMs: number): Promise<Result<readonly Acl[]>>;
  /**
   * All or none. One that exists is no error. Like every change here, it returns once no node still
   * decides by what was there before.
   */
  createAcls(acls: readonly Acl[], timeoutMs: number): Promise<Result<void>>;
  /** Gives those that it deleted. */
  deleteAcls(filter: AclFilter, timeoutMs: number): Promise<Result<readonly Acl[]>>;

  listUsers(timeoutMs: number): Promise<Result<readonly UserDescription[]>>;
  /** Creates the user if need be, and gives it a credential for every mechanism. */
  setPassword(user: string, password: string, timeoutMs: number): Promise<Result<void>>;
  /** A user exists for as long as it has a credential. */
  changeCredentials(change: CredentialChange, timeoutMs: number): Promise<Result<void>>;
  deleteUser(user: string, timeoutMs: number): Promise<Result<void>>;

  listQuotas(timeoutMs: number): Promise<Result<readonly Quota[]>>;
  changeQuota(change: QuotaChange, timeoutMs: number): Promise<Result<void>>;
}

/**
 * Every operation checks its caller's rights by itself. These are for an adapter that answers item
 * by item, or from `cluster` and `settings`.
 */
interface OwnRights {
  readonly caller: Caller;
  /** False if this node lets everybody do everything. */
  readonly isEnforced: boolean;
  /** By the ACLs that this node has, however old. For what a description shows; it logs nothing. */
  permits(operation: AclOperation, type: ResourceType, name?: string): boolean;
  /** Logs a refusal. While this node's ACLs may be out of date, it gives a retriable failure. */
  check(operation: AclOperation, type: ResourceType, name?: string): Failure | undefined;
  /**
   * The topic that the caller wants to do that to, a refusal, or undefined if this node knows of
   * none. A refusal by name does not tell whether the topic exists.
   */
  findTopic(operation: AclOperation, key: string, byId?: boolean): TopicState | Failure | undefined;
  /** Waits until this node is sure that its ACLs are up to date. */
  whenCurrent(timeoutMs: number): Promise<Result<void>>;

  /** False while the cluster has no quotas, so that nobody need count bytes. */
  readonly isMetered: boolean;
  /** Counts bytes, or none, against the caller's quota. Gives the time until it is within it again. */
  charge(rate: ByteRate, clientId: string, bytes: number): number;
}

/** Kafka's operations on each kind of resource, and the error that refuses one. */
// oxfmt-ignore
export const resourceTable = {
  topic: { refusal: 'TOPIC_AUTHORIZATION_FAILED', operations: ['Read', 'Write', 'Create', 'Delete', 'Alter', 'Describe', 'DescribeConfigs', 'AlterConfigs'] },
  group: { refusal: 'GROUP_AUTHORIZATION_FAILED', operations: ['Read', 'Delete', 'Describe', 'DescribeConfigs', 'AlterConfigs'] },
  cluster: { refusal: 'CLUSTER_AUTHORIZATION_FAILED', operations: ['Create', 'Alter', 'Describe', 'ClusterAction', 'DescribeConfigs', 'AlterConfigs', 'IdempotentWrite'] },
  'transactional-id': { refusal: 'TRANSACTIONAL_ID_AUTHORIZATION_FAILED', operations: ['Write', 'Describe'] },
} as const satisfies Record<string, { refusal: ErrorCode; operations: readonly AclOperation[] }>;

export type ResourceType = keyof typeof resourceTable;

/** In the order of Kafka's codes, which begin at 2. */
// oxfmt-ignore
export const aclOperations = ['All', 'Read', 'Write', 'Create', 'Delete', 'Alter', 'Describe', 'ClusterAction', 'DescribeConfigs', 'AlterConfigs', 'IdempotentWrite'] as const;

export type AclOperation = (typeof aclOperations)[number];

export const isRefusal = ({ code }: Failure): boolean =>
  Object.values(resourceTable).some(({ refusal }) => refusal === code);

/** The one resource of type `cluster`. */
export const CLUSTER_NAME = 'kafka-cluster';

/** As a literal name, any resource. As a host, any host. After `User:`, anybody. */
export const WILDCARD = '*';

export interface Acl {
  readonly resourceType: ResourceType;
  readonly resourceName: string;
  readonly patternType: 'literal' | 'prefixed';
  readonly principal: string;
  readonly host: string;
  readonly operation: AclOperation;
  readonly permission: 'allow' | 'deny';
}

/** Tells ACLs apart, and sorts them by resource. */
export const keyOfAcl = (acl: Acl): string =>
  // oxfmt-ignore
  JSON.stringify([acl.resourceType, acl.resourceName, acl.patternType, acl.principal, acl.host, acl.operation, acl.permission]);

/** A field that is absent matches any value. */
export type AclFilter = {
  readonly [Field in Exclude<keyof Acl, 'patternType'>]?: Acl[Field] | undefined;
} & {
  /** `match` finds every ACL that bears on the named resource: literal, prefixed and wildcard. */
  readonly patternType?: Acl['patternType'] | 'match' | undefined;
};

export interface UserDescription {
  readonly name: string;
  readonly credentials: readonly Pick<ScramCredential, 'mechanism' | 'iterations'>[];
}

export interface CredentialChange {
  readonly user: string;
  readonly set: readonly ScramCredential[];
  /** Each must be there. */
  readonly remove: readonly ScramMechanism[];
}

/** Each is for one node. The last is for a user alone. */
export const quotaKeys = ['producer_byte_rate', 'consumer_byte_rate', 'max_connections'] as const;

export type QuotaKey = (typeof quotaKeys)[number];
export type ByteRate = Exclude<QuotaKey, 'max_connections'>;

/** Stands for each user, or each client id, that has no quota of its own. */
export const DEFAULT_ENTITY = '';

/** It has at least one of the two. */
export interface QuotaEntity {
  readonly user?: string | undefined;
  readonly clientId?: string | undefined;
}

export const keyOfEntity = ({ user, clientId }: QuotaEntity): string =>
  JSON.stringify([user, clientId]);

export interface Quota extends QuotaEntity {
  /** By `QuotaKey`. */
  readonly limits: Readonly<Record<string, number>>;
}

export interface QuotaChange extends QuotaEntity {
  readonly set: Quota['limits'];
  readonly unset: readonly string[];
  readonly validateOnly?: boolean | undefined;
}
