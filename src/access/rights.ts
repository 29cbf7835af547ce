import type { Caller } from '../model/access.ts';
import {
  CLUSTER_NAME,
  resourceTable,
  type AclOperation,
  type ResourceType,
} from '../model/access-operations.ts';
import type { ClusterView } from '../model/cluster.ts';
import { failure, type Failure } from '../model/errors.ts';
import { quote, type Uuid } from '../model/ids.ts';
import type { LogFields, Logger } from '../platform/ports.ts';
import { bitOf, EVERY_OPERATION, type OperationSet } from './acl-table.ts';
import type { BoundedLog } from './bounded-log.ts';
import type { DecisionCache } from './decision-cache.ts';
import type { AccessImage } from './image.ts';
import { notCurrent } from './lease.ts';
import { userOf } from './quota-meter.ts';

export interface GuardedCluster extends ClusterView {
  readonly access: AccessImage;
  readonly deletedTopics: ReadonlyMap<Uuid, string>;
}

/** What the decisions on one node rest on. */
export interface Policy {
  readonly cluster: GuardedCluster;
  readonly superUsers: ReadonlySet<string>;
  /** Whether a resource that no ACL bears on is open to everybody. */
  readonly allowsByDefault: boolean;
  readonly lease: { readonly isHeld: boolean };
  readonly decisions: DecisionCache;
  readonly refusals: BoundedLog;
  readonly logger: Logger;
}

const labelOf = (type: ResourceType, name: string) =>
  type === 'cluster' ? 'the cluster' : `${type.replace('-', ' ')} ${quote(name)}`;

/** What one caller may do. A decision stands until the users, ACLs or quotas change. */
export class Rights {
  readonly caller: Caller;
  readonly isSuperUser: boolean;
  readonly #policy: Policy;
  #version = -1;
  #isDeleted = false;
  #mayWriteSomewhere: boolean | undefined;

  constructor(policy: Policy, caller: Caller) {
    this.caller = caller;
    this.isSuperUser = policy.superUsers.has(caller.principal);
    this.#policy = policy;
  }

  /** A super user whom the metadata has no say in can still repair a cluster with no quorum. */
  get areCurrent(): boolean {
    return (this.isSuperUser && this.caller.userId === undefined) || this.#policy.lease.isHeld;
  }

  permits(operation: AclOperation, type: ResourceType, name = CLUSTER_NAME): boolean {
    this.#catchUp();
    const operations = this.#policy.decisions.find(this, type, name) ?? this.#decide(type, name);
    return (operations & bitOf[operation]) !== 0;
  }

  check(operation: AclOperation, type: ResourceType, name = CLUSTER_NAME): Failure | undefined {
    if (!this.areCurrent) return notCurrent;
    if (this.permits(operation, type, name)) return undefined;
    return this.#refuse(operation, type, labelOf(type, name));
  }

  /** An id that this node has not heard of goes no further, since another node may know it. */
  checkTopic(operation: AclOperation, topicId: Uuid): Failure | undefined {
    if (!this.areCurrent) return notCurrent;
    const name = this.#nameOf(topicId);
    if (name !== undefined && this.permits(operation, 'topic', name)) return undefined;
    const byId = `topic with the id ${quote(topicId)}`;
    if (name === undefined) return failure('UNKNOWN_TOPIC', `There is no ${byId}.`);
    const label = labelOf('topic', name);
    return this.#refuse(operation, 'topic', label, this.sees(topicId) ? label : `the ${byId}`);
  }

  /** As in Kafka, the right on the cluster to create or delete holds for every topic, as a whole. */
  coversAllTopics(operation: AclOperation): boolean {
    const isClusterWide = operation === 'Create' || operation === 'Delete';
    return isClusterWide && this.areCurrent && this.permits(operation, 'cluster');
  }

  /** False for an id that this node has not heard of. */
  holds(operation: AclOperation, topicId: Uuid): boolean {
    const name = this.#nameOf(topicId);
    return name !== undefined && this.permits(operation, 'topic', name);
  }

  /** An id alone tells nothing, so one that this node has not heard of is not hidden. */
  sees(topicId: Uuid): boolean {
    const name = this.#nameOf(topicId);
    return name === undefined || this.permits('Describe', 'topic', name);
  }

  /** As in Kafka, the right to write to any one topic is enough to be given a producer id. */
  checkIdempotentWrite(): Failure | undefined {
    this.#catchUp();
    this.#mayWriteSomewhere ??= this.#findWritable();
    if (this.#mayWriteSomewhere && this.areCurrent) return undefined;
    return this.check('IdempotentWrite', 'cluster');
  }

  /** Notes in the log who changed users, ACLs or quotas. */
  audit(event: string, fields: LogFields): void {
    const { principal, host } = this.caller;
    this.#policy.logger.info(event, { principal, host, ...fields });
  }

  #findWritable(): boolean {
    for (const name of this.#policy.cluster.access.acls.specimens(this.caller, 'topic')) {
      if (this.permits('Write', 'topic', name)) return true;
    }
    return false;
  }

  #nameOf(topicId: Uuid): string | undefined {
    const { topicsById, deletedTopics } = this.#policy.cluster;
    return topicsById.get(topicId)?.name ?? deletedTopics.get(topicId);
  }

  #catchUp(): void {
    const { access } = this.#policy.cluster;
    if (this.#version === access.version) return;
    this.#version = access.version;
    this.#policy.decisions.forget(this);
    this.#mayWriteSomewhere = undefined;
    const { userId } = this.caller;
    this.#isDeleted = userId !== undefined && access.users.get(userOf(this.caller))?.id !== userId;
  }

  #decide(type: ResourceType, name: string): OperationSet {
    if (this.#isDeleted) return 0;
    if (this.isSuperUser) return EVERY_OPERATION;
    const { cluster, allowsByDefault, decisions } = this.#policy;
    const operations =
      cluster.access.acls.decide(this.caller, type, name) ??
      (allowsByDefault ? EVERY_OPERATION : 0);
    decisions.keep(this, type, name, operations);
    return operations;
  }

  #refuse(operation: AclOperation, type: ResourceType, resource: string, told = resource): Failure {
    const { principal, host } = this.caller;
    this.#policy.refusals.warn('access.refused', { principal, host, operation, resource });
    const why = this.#isDeleted ? ', since that user has been deleted' : '';
    const message = `${quote(principal)} at ${host} has no right to ${operation} on ${told}${why}.`;
    return failure(resourceTable[type].refusal, message);
  }
}
