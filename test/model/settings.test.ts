import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import {
  defaultReplicaCount,
  minInSyncReplicas,
  nodeSettingTable,
  parseNodeSettings,
  parseTopicSettings,
} from '../../src/model/settings.ts';

const node = (texts = {}) => unwrap(parseNodeSettings(texts));
const topic = (texts = {}, on = node()) => unwrap(parseTopicSettings(texts, on));

test('every default is a value that could have been written', (t) => {
  for (const [name, row] of Object.entries(nodeSettingTable)) {
    const written = JSON.stringify(row.default).replaceAll(/["[\]]/g, '');
    if (row.default !== null) t.deepEqual(row.type.parse(written), row.default, name);
  }
});

test('a topic’s own setting beats the node’s, which beats the default', (t) => {
  const on = node({ 'log.segment.bytes': ' 2048 ', 'log.roll.ms': '5' });
  t.like(topic({ 'segment.ms': '9' }, on), {
    'segment.ms': 9,
    'segment.bytes': 2048,
    'max.message.bytes': 1_048_588,
  });
});

test('a misspelt setting, or one under its other name, gets a suggestion', (t) => {
  t.regex(parseNodeSettings({ 'num.partitons': '1' }).message, /mean "num.partitions"\?$/);
  t.regex(parseNodeSettings({ 'segment.ms': '1' }).message, /mean "log.roll.ms"\?$/);
  t.regex(parseTopicSettings({ 'log.roll.ms': '1' }, node()).message, /mean "segment.ms"\?$/);
});

test('an unknown setting is refused by name', (t) => {
  for (const name of ['segment', 'constructor', '__proto__']) {
    t.like(parseNodeSettings({ [name]: '1' }), {
      code: 'INVALID_CONFIG',
      message: `Unknown node setting "${name}".`,
    });
  }
  t.like(parseTopicSettings({ 'node.id': '1' }, node()), {
    message: 'Unknown topic setting "node.id".',
  });
});

test('a Kafka topic setting is taken if it has no effect, and refused if it would change safety', (t) => {
  const harmless = { 'compression.type': 'lz4', 'unclean.leader.election.enable': 'false' };
  t.deepEqual(parseTopicSettings(harmless, node()), parseTopicSettings({}, node()));
  t.like(parseTopicSettings({ 'unclean.leader.election.enable': 'true' }, node()), {
    code: 'INVALID_CONFIG',
  });
});

test('a bad value is refused with what is allowed', (t) => {
  t.like(parseNodeSettings({ 'log.roll.ms': 'soon' }), {
    code: 'INVALID_CONFIG',
    message: 'log.roll.ms must be a whole number from 1 up, not "soon".',
  });
});

test('a write needs two replicas from three up, and never more than there are', (t) => {
  const minimums = (settings) => [1, 2, 3, 5].map((count) => minInSyncReplicas(settings, count));
  t.deepEqual(minimums(topic()), [1, 1, 2, 2]);
  t.deepEqual(minimums(topic({ 'min.insync.replicas': '3' })), [1, 2, 3, 3]);
});

test('the default replica count follows the first voters, up to three', (t) => {
  const withVoters = (count) => {
    const voters = Array.from({ length: count }, (_, id) => `${id}@host:${7091 + id}`);
    return defaultReplicaCount(node({ 'controller.quorum.voters': voters.join() }));
  };
  t.deepEqual([0, 2, 5].map(withVoters), [1, 2, 3]);
  t.is(defaultReplicaCount(node({ 'default.replication.factor': '5' })), 5);
});

test('retention and rolling may be given in hours or minutes, and the smallest unit wins', (t) => {
  const retention = (texts) => topic({}, node(texts))['retention.ms'];
  const hours = { 'log.retention.hours': '2' };
  t.is(retention(hours), 7_200_000);
  t.is(retention({ 'log.retention.minutes': '3', ...hours }), 180_000);
  t.is(retention({ 'log.retention.ms': '4', 'log.retention.minutes': '3', ...hours }), 4);
  t.is(retention({ 'log.retention.hours': '-1' }), -1);
  t.is(topic({}, node({ 'log.roll.hours': '1' }))['segment.ms'], 3_600_000);
});
