import { topicChanger } from './topic-changer.ts';
import type { Role, Workload } from './workload.ts';

/** Any value from here up is harmless, and tells which request set it. */
const SETTING = 'retention.bytes';
const FIRST_VALUE = 2 ** 40;

/** Makes a role whose workers treat a setting of each topic as a register. */
function settingChanger(): Role {
  let values = FIRST_VALUE;
  return async (worker, targets, pace) => {
    const { random } = worker;
    while (await pace.next()) {
      const { topic } = random.pick(targets);
      const action = { type: 'action', model: 'register', key: `${topic} ${SETTING}` } as const;
      if (random.chance(0.3)) {
        const input = values++;
        await worker.attempt({ ...action, name: 'write', input }, async () => {
          await worker.stub().call('ConfigureTopic', { topic, set: { [SETTING]: String(input) } });
        });
        continue;
      }
      await worker.attempt({ ...action, name: 'read' }, async () => {
        const { settings } = await worker
          .stub()
          .call('DescribeTopic', { topic, placementOnly: true });
        const value = Number(settings.find(({ name }) => name === SETTING)?.value);
        return { output: value >= FIRST_VALUE ? value : null };
      });
    }
  };
}

/** Topics are created, grown, configured, described and deleted, through any node. */
export const metadataWorkload: Workload = {
  name: 'metadata',
  stresses: 'quorum',
  quota: { faults: 10, acknowledged: 200, byType: { action: 80, 'create-topic': 4 } },
  rarePaths: [
    'quorum.resigned',
    'quorum.transferring',
    'quorum.voters-changed',
    'metadata.truncated',
    'metadata.snapshot-installed',
    'log.deleted',
  ],
  settings: () => ({}),
  topics: (_random, drawReplicaCount) =>
    ['first', 'second'].map((name) => ({ name, partitions: 1, replicas: drawReplicaCount() })),
  cast({ topics }) {
    const topic = topicChanger(Math.min(...topics.map(({ replicas }) => replicas)));
    const setting = settingChanger();
    return {
      roles: {
        topicA: topic,
        topicB: topic,
        topicC: topic,
        settingA: setting,
        settingB: setting,
        settingC: setting,
        settingD: setting,
        settingE: setting,
        settingF: setting,
      },
    };
  },
};
