/** The guard's table for running a cluster: its users, ACLs and quotas, its shape, and its insides. */
import type { AccessOperations, AclOperation } from '../model/access-operations.ts';
import type { InspectionOperations } from '../model/inspection-operations.ts';
import type { PlacementOperations } from '../model/placement-operations.ts';
import { lists, needs, onCluster, type Rule, type Rules } from './rule.ts';

/** A change that was made, or may have been, is logged with its caller. */
function audited<Args extends unknown[], Value>(
  operation: AclOperation,
  describe: NoInfer<(...args: Args) => { change: string } | undefined>,
): Rule<Args, Value> {
  return async (rights, proceed, ...args) => {
    const result = rights.check(operation, 'cluster') ?? (await proceed(...args));
    const change = (result.ok || result.outcome === 'unknown') && describe(...args);
    if (change) rights.audit('access.changed', { ...change, isSure: result.ok });
    return result;
  };
}

export const accessRules: Rules<Omit<AccessOperations, 'whenCurrent'>> = {
  listAcls: needs(onCluster('Describe')),
  createAcls: audited('Alter', (acls) => ({ change: 'createAcls', acls })),
  deleteAcls: audited('Alter', (filter) => ({ change: 'deleteAcls', filter })),
  listUsers: needs(onCluster('Describe')),
  setPassword: audited('Alter', (user) => ({ change: 'setPassword', user })),
  changeCredentials: audited('Alter', ({ user }) => ({ change: 'changeCredentials', user })),
  deleteUser: audited('Alter', (user) => ({ change: 'deleteUser', user })),
  listQuotas: needs(onCluster('DescribeConfigs')),
  changeQuota: audited('AlterConfigs', (quota) =>
    quota.validateOnly ? undefined : { change: 'changeQuota', quota },
  ),
};

/** These tell of every topic's name and place, as Kafka's lists of reassignments do. */
export const placementRules: Rules<PlacementOperations> = {
  move: needs(onCluster('Alter')),
  listMoves: needs(onCluster('Describe')),
  planMoves: needs(onCluster('Describe')),
  throttleMoves: needs(onCluster('AlterConfigs')),
  electLeaders: needs(onCluster('Alter')),
  setDraining: needs(onCluster('Alter')),
  unregister: needs(onCluster('Alter')),
  checkHealth: needs(onCluster('Describe')),
  planRecovery: needs(onCluster('Describe')),
  recoverPartitions: needs(onCluster('Alter')),
  describeMetadataCopy: needs(onCluster('Describe')),
  recoverQuorum: needs(onCluster('Alter')),
};

export const inspectionRules: Rules<InspectionOperations> = {
  measureTopics: async (rights, proceed, nodeId, { topicIds }, timeoutMs) =>
    lists(rights) ??
    proceed(nodeId, { topicIds: topicIds.filter((id) => rights.holds('Describe', id)) }, timeoutMs),
  describeLogs: needs((rights, _, { topicId }) => rights.checkTopic('Describe', topicId)),
  listSegments: needs((rights, _, { topicId }) => rights.checkTopic('Describe', topicId)),
  judgeRecords: needs((rights, _, { topicId }) => rights.checkTopic('Read', topicId)),
  findBlockages: needs(lists, (rights, all) =>
    all.filter(({ topicId }) => rights.holds('Read', topicId)),
  ),
  watchActor: needs((rights, _, address) => {
    if (address.kind === 'replica') return rights.checkTopic('Describe', address.topicId);
    if (address.kind !== 'group' && address.kind !== 'transaction') {
      return rights.check('Describe', 'cluster');
    }
    const type = address.kind === 'group' ? 'group' : 'transactional-id';
    return rights.check('Describe', type, address.id);
  }),
};
