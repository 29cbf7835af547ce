/** For `/metrics` and each call of the console: the rights that it needs, and a request. */

/** These have nothing of the cluster's in them: the console's files, and the probes. */
export const PUBLIC_ROUTE = /^\//;

export function httpSamples({ topic, doomed, group: groupId, transactionalId, ...more }) {
  const { producerId, producerEpoch } = more;
  const page = { filter: '', page: 0 };
  const where = { topic, partition: 0 };
  // oxfmt-ignore
  return {
    '/metrics': [['Describe cluster']],
    node: [[], {}],
    cluster: [['Describe cluster'], {}],
    health: [['Describe cluster'], {}],
    moves: [['Describe cluster'], page],
    quorum: [['Describe cluster'], {}],
    names: [[], { kind: 'group', filter: '' }],
    actor: [['Describe group'], { kind: 'group', name: groupId, partition: 0 }],
    topics: [[], page],
    topic: [['Describe topic'], where],
    partitions: [['Describe topic'], { ...where, ...page, onlyTroubled: false }],
    partition: [['Describe topic'], where],
    segments: [['Describe topic'], { ...where, ...page, nodeId: 1 }],
    settings: [['DescribeConfigs topic', 'Describe topic'], where],
    createTopic: [['Create topic'], { topic: 'secret-new', settings: {} }],
    configureTopic: [['AlterConfigs topic'], { topic, set: { 'retention.ms': '999999' }, unset: [] }],
    addPartitions: [['Alter topic'], { topic, partitionCount: 4 }],
    trimPartition: [['Delete topic'], { ...where, offset: 1 }],
    deleteTopic: [['Delete topic'], { topic: doomed, topicId: '' }],
    recordSource: [['Describe topic'], where],
    records: [['Read topic'], { topic, ranges: [where], isBackward: false, filter: '', isRaw: false }],
    record: [['Read topic'], { ...where, offset: 0 }],
    fates: [['Read topic'], { ...where, records: [{ offset: 1, producerId }] }],
    produce: [['Write topic'], { ...where, value: 'AAAA', headers: [] }],
    groups: [[], page],
    groupLags: [[], { groupIds: [groupId] }],
    group: [['Describe group'], { groupId, page: 0, memberPage: 0, order: 'lag' }],
    resetOffsets: [['Read topic', 'Read group'], { groupId: 'secret-idle', topic, to: 'start', at: 0, validateOnly: false }],
    deleteGroup: [['Delete group'], { groupId: 'secret-idle' }],
    transactions: [[], { ...page, onlyOpen: false, blockagePage: 0 }],
    transaction: [['Describe transactional-id'], { transactionalId, page: 0 }],
    abortTransaction: [['Write transactional-id'], { transactionalId }],
    abortBlockage: [['Describe topic', 'Alter cluster'], { ...where, producerId, producerEpoch }],
  };
}
