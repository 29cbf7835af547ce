/**
 * What each operation asks of its caller, whichever interface it came through. The rights are those
 * that Kafka asks for its API of the same purpose. An operation with no row here does not compile.
 */
import type { AccessOperations, AclOperation } from '../model/access-operations.ts';
import { success } from '../model/errors.ts';
import { OFFSETS_TOPIC } from '../model/internal-topics.ts';
import type { Operations } from '../model/operations.ts';
import { accessRules, inspectionRules, placementRules } from './cluster-rules.ts';
import { groupRules, transactionRules } from './coordinator-rules.ts';
import type { Lease } from './lease.ts';
import type { QuotaMeter } from './quota-meter.ts';
import type { Rights } from './rights.ts';
import { needs, onCluster, ruled, visible, type Rules } from './rule.ts';
import { visibleCluster } from './visible-cluster.ts';

const onTopic =
  (operation: AclOperation) =>
  (rights: Rights, { name }: { name: string }) =>
    rights.coversAllTopics(operation) ? undefined : rights.check(operation, 'topic', name);

/** The two others wait for the node's ACLs to be current. */
type Ruled = Omit<Operations, 'refreshCluster' | 'findTopic'>;

const rules: Rules<Ruled> = {
  createTopic: needs(onTopic('Create')),
  deleteTopic: needs(onTopic('Delete')),
  configureTopic: needs(onTopic('AlterConfigs')),
  addPartitions: needs(onTopic('Alter')),
  trim: needs((rights, { topicId }) => rights.checkTopic('Delete', topicId)),
  describeReplicas: needs(onCluster('Describe'), (rights, held) => ({
    ...held,
    replicas: visible(rights, held.replicas),
  })),
  describeVitals: needs(onCluster('Describe')),
  findCoordinator: needs((rights, topic, key) =>
    rights.check('Describe', topic === OFFSETS_TOPIC ? 'group' : 'transactional-id', key),
  ),
  newProducerId: needs((rights) => rights.checkIdempotentWrite()),
  readMetadataLog: needs(onCluster('ClusterAction')),
  describeQuorum: needs(onCluster('Describe')),
  addVoter: needs(onCluster('Alter')),
  removeVoter: needs(onCluster('Alter')),
  transferQuorumLeadership: needs(onCluster('Alter')),
};

export function guard(
  all: Operations,
  rights: Rights,
  lease: Lease,
  meter: QuotaMeter,
): Operations {
  const whenCurrent = async (timeoutMs: number) =>
    rights.areCurrent ? success(undefined) : lease.whenHeld(timeoutMs);

  const access: AccessOperations = {
    ...ruled<Omit<AccessOperations, 'whenCurrent'>>(all.access, accessRules, rights),
    caller: rights.caller,
    isEnforced: true,
    permits: (operation, type, name) => rights.permits(operation, type, name),
    check: (operation, type, name) => rights.check(operation, type, name),
    findTopic(operation, key, byId) {
      const topic = all.access.findTopic(operation, key, byId);
      if (rights.coversAllTopics(operation)) return topic;
      if (!byId) return rights.check(operation, 'topic', key) ?? topic;
      return topic && (rights.checkTopic(operation, key) ?? topic);
    },
    whenCurrent,
    get isMetered() {
      return all.access.isMetered;
    },
    charge: (rate, clientId, bytes) => meter.charge(rights.caller, rate, clientId, bytes),
  };

  return {
    ...ruled<Ruled>(all, rules, rights),
    groups: ruled(all.groups, groupRules, rights),
    transactions: ruled(all.transactions, transactionRules, rights),
    placement: ruled(all.placement, placementRules, rights),
    inspection: ruled(all.inspection, inspectionRules, rights),
    access,

    // Adapters need these for their own work. One that shows settings asks for DescribeConfigs.
    settings: all.settings,
    settingsOf: (topic) => all.settingsOf(topic),
    cluster: visibleCluster(all.cluster, rights),
    get controllerId() {
      return all.controllerId;
    },
    get isCrowded() {
      return all.isCrowded;
    },
    async refreshCluster(timeoutMs) {
      const refreshed = await lease.renew(timeoutMs);
      return refreshed.ok ? whenCurrent(timeoutMs) : refreshed;
    },
    async findTopic(name, partition, timeoutMs) {
      const current = await whenCurrent(timeoutMs);
      if (!current.ok) return current;
      return rights.check('Describe', 'topic', name) ?? all.findTopic(name, partition, timeoutMs);
    },

    append(request, reply) {
      const { topicId, transaction } = request;
      const refusal =
        (transaction && rights.check('Write', 'transactional-id', transaction.transactionalId)) ??
        rights.checkTopic('Write', topicId);
      if (refusal) reply(refusal);
      else all.append(request, reply);
    },
    fetch(request, reply) {
      const refusal = rights.checkTopic('Read', request.topicId);
      if (refusal) return reply(refusal);
      // A fetch that waits may outlast the right, and be answered with what was written after.
      all.fetch(request, (result) => reply(rights.checkTopic('Read', request.topicId) ?? result));
    },
    findOffset(request, reply) {
      const refusal = rights.checkTopic('Describe', request.topicId);
      if (refusal) reply(refusal);
      else all.findOffset(request, reply);
    },
    // It only tells an adapter when to fetch.
    watch: (topicId, partition, listener) => all.watch(topicId, partition, listener),
  };
}
