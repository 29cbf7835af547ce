/** The one table of settings. Names are Kafka's wherever Kafka has the setting. */
import { accessSettingTable } from './access-settings.ts';
import { failure, success, unwrap, type Result } from './errors.ts';
import { quote } from './ids.ts';
import { listenerSettingTable, prefixedRow } from './listener-settings.ts';
import {
  flag,
  fraction,
  integer,
  list,
  oneOf,
  someOf,
  text,
  unsetOr,
  voters,
  type SettingType,
} from './setting-types.ts';
import { didYouMean } from './spelling.ts';

export interface Setting<Value> {
  readonly type: SettingType<Value>;
  readonly default: Value;
  readonly meaning: string;
}

/** A topic's setting falls back on the node setting named here, if there is one. */
export interface TopicSetting<Value> extends Setting<Value> {
  readonly nodeName: string | undefined;
}

const KiB = 1024;
const MiB = 1024 * KiB;
const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const NEVER = Number.MAX_SAFE_INTEGER;
const MAX_INT32 = 2 ** 31 - 1;

/** The largest batch that any topic can be set to take. */
export const MAX_BATCH_BYTES = 64 * MiB;

const setting = <Value>(type: SettingType<Value>, value: NoInfer<Value>, meaning: string) => ({
  type,
  default: value,
  meaning,
});

const topicSetting = <const NodeName extends string | undefined, Value>(
  nodeName: NodeName,
  ...rest: Parameters<typeof setting<Value>>
) => ({ nodeName, ...setting(...rest) });

// oxfmt-ignore
export const topicSettingTable = {
  'min.insync.replicas': topicSetting('min.insync.replicas', unsetOr(integer(1, 32_767)), null, 'How many in-sync replicas a write needs. Unset, it is 2 from three replicas up, else 1.'),
  'max.message.bytes': topicSetting('message.max.bytes', integer(0, MAX_BATCH_BYTES), MiB + 12, 'The largest batch that is accepted, after compression.'),
  'segment.bytes': topicSetting('log.segment.bytes', integer(KiB, MAX_INT32), 1024 * MiB, 'The size at which a segment rolls.'),
  'segment.ms': topicSetting('log.roll.ms', integer(1), 7 * DAY_MS, 'The age at which a segment rolls.'),
  'cleanup.policy': topicSetting('log.cleanup.policy', someOf('delete', 'compact'), ['delete'], '`delete` applies the retention limits, and `compact` keeps the last value of each key.'),
  'retention.ms': topicSetting('log.retention.ms', integer(-1), 7 * DAY_MS, 'How long records are kept, or -1 for ever.'),
  'retention.bytes': topicSetting('log.retention.bytes', integer(-1), -1, 'How much of each partition is kept, or -1 for all.'),
  'delete.retention.ms': topicSetting('log.cleaner.delete.retention.ms', integer(0), DAY_MS, 'How long a tombstone or transaction marker outlasts the compaction that first passed it.'),
  'min.cleanable.dirty.ratio': topicSetting('log.cleaner.min.cleanable.ratio', fraction, 0.5, 'How much of a partition must be new before it is compacted.'),
  'min.compaction.lag.ms': topicSetting('log.cleaner.min.compaction.lag.ms', integer(0), 0, 'How long a record is safe from compaction.'),
  'max.compaction.lag.ms': topicSetting('log.cleaner.max.compaction.lag.ms', integer(1), NEVER, 'How long a record may wait for compaction, whatever the dirty ratio.'),
  'message.timestamp.type': topicSetting('log.message.timestamp.type', oneOf('CreateTime', 'LogAppendTime'), 'CreateTime', 'Whether records keep their producer’s timestamp, or get the broker’s.'),
  'message.timestamp.before.max.ms': topicSetting('log.message.timestamp.before.max.ms', integer(0), NEVER, 'How far a producer’s timestamp may be behind the broker’s clock.'),
  'message.timestamp.after.max.ms': topicSetting('log.message.timestamp.after.max.ms', integer(0), HOUR_MS, 'How far it may be ahead.'),
  'mirror.source': topicSetting(undefined, text, '', 'Set by [a mirror](mirror.md), to the topic and the clusters that this one copies. Until it is unset, the topic takes no other writes.'),
} satisfies Record<string, TopicSetting<unknown>>;

// oxfmt-ignore
const ownSettingTable = {
  'node.id': setting(integer(0, MAX_INT32), 1, 'This node’s id, unique in the cluster.'),
  'cluster.id': setting(text, '', 'If set, the id that a new cluster takes, and that the data folder must carry.'),
  'process.roles': setting(someOf('broker', 'controller'), ['broker', 'controller'], 'A node without `broker` gets no replicas, and one without `controller` cannot be made a voter.'),
  'broker.rack': setting(text, '', 'The node’s failure domain. A partition’s replicas are spread across racks.'),
  'log.dirs': setting(text, 'keelson-data', 'The data folder.'),
  ...listenerSettingTable,
  ...accessSettingTable,
  'http.host.names': setting(list, [], 'Further host names under which the `HTTP` listener answers without TLS, such as a proxy’s. IP addresses, `localhost` and its advertised host always work.'),
  'controller.quorum.voters': setting(voters, [], 'The first voters, as `id@host:port` of their `PEER` listeners. Unset, the node is a cluster of one. A node that is not listed joins as an observer.'),
  'controller.quorum.fetch.timeout.ms': setting(integer(300, MAX_INT32), 1000, 'How long a voter waits for a silent leader, and a leader for a silent majority.'),
  'controller.quorum.election.timeout.ms': setting(integer(50, MAX_INT32), 300, 'How long an election may take before it is tried again. Each wait is drawn between this and its double.'),
  'broker.heartbeat.interval.ms': setting(integer(50, MAX_INT32), 200, 'How often a broker reports to the controller.'),
  'broker.session.timeout.ms': setting(integer(300, MAX_INT32), 2000, 'How long a silent broker keeps its leaderships and its place in the in-sync sets.'),
  'replica.lag.time.max.ms': setting(integer(300, MAX_INT32), 10_000, 'How long a follower may stay behind before it leaves the in-sync set.'),
  'replica.move.bytes.per.second': setting(integer(1), 64 * MiB, 'How fast a broker sends, and receives, the backlog of replicas that are moving, unless a throttle is set on it.'),
  'auto.leader.rebalance.enable': setting(flag, true, 'Whether leadership goes back to each partition’s preferred replica.'),
  'leader.imbalance.check.interval.seconds': setting(integer(1), 5, 'How often that is checked.'),
  'auto.create.topics.enable': setting(flag, true, 'Whether a Kafka client’s metadata request may create a topic.'),
  'delete.topic.enable': setting(flag, true, 'Whether topics may be deleted through this node.'),
  'num.partitions': setting(integer(1, MAX_INT32), 1, 'The partition count of a topic that names none.'),
  'default.replication.factor': setting(unsetOr(integer(1, 32_767)), null, 'The replica count of a topic that names none. Unset, it is 3, or the number of first voters if that is less.'),
  'producer.id.expiration.ms': setting(integer(1), DAY_MS, 'How long a partition remembers an idle producer.'),
  'offsets.topic.num.partitions': setting(integer(1, 1000), 12, 'The partition count that `__consumer_offsets` is created with.'),
  'offsets.topic.replication.factor': setting(unsetOr(integer(1, 32_767)), null, 'Its replica count. Unset, it is the default count, or up to 3 if there are more brokers.'),
  'offsets.topic.segment.bytes': setting(integer(KiB, MAX_INT32), 16 * MiB, 'Its segment size.'),
  'offsets.retention.minutes': setting(integer(1, MAX_INT32), 7 * 24 * 60, 'How long a group with no members keeps its offsets.'),
  'offsets.retention.check.interval.ms': setting(integer(1), 600_000, 'How often that is checked.'),
  'offset.metadata.max.bytes': setting(integer(0, 32_767), 4096, 'The longest text that can be committed with an offset.'),
  'group.max.size': setting(integer(1, MAX_INT32), 10_000, 'How many members a group may have.'),
  'group.min.session.timeout.ms': setting(integer(1, MAX_INT32), 1000, 'The shortest session that a member may ask for.'),
  'group.max.session.timeout.ms': setting(integer(1, MAX_INT32), 1_800_000, 'The longest.'),
  'group.initial.rebalance.delay.ms': setting(integer(0, MAX_INT32), 150, 'How long an empty classic group waits for more members before its first rebalance.'),
  'group.consumer.session.timeout.ms': setting(integer(1, MAX_INT32), 45_000, 'The session of a member that names none.'),
  'group.consumer.heartbeat.interval.ms': setting(integer(1, MAX_INT32), 1000, 'How often a member of Kafka’s consumer protocol reports while its group is stable.'),
  'transaction.state.log.num.partitions': setting(integer(1, 1000), 12, 'The partition count that `__transaction_state` is created with.'),
  'transaction.state.log.replication.factor': setting(unsetOr(integer(1, 32_767)), null, 'Its replica count, with the same default.'),
  'transaction.state.log.min.isr': setting(unsetOr(integer(1, 32_767)), null, 'Its `min.insync.replicas`, if not the usual one.'),
  'transaction.state.log.segment.bytes': setting(integer(KiB, MAX_INT32), 16 * MiB, 'Its segment size.'),
  'transaction.max.timeout.ms': setting(integer(1, MAX_INT32), 900_000, 'The longest timeout that a transaction may ask for.'),
  'transactional.id.expiration.ms': setting(integer(1), 7 * DAY_MS, 'How long an idle transactional id is remembered.'),
  'socket.request.max.bytes': setting(integer(KiB, 100 * MiB), 100 * MiB, 'The largest request that a client may send.'),
  'queued.max.request.bytes': setting(integer(MiB), 128 * MiB, 'How many bytes of unanswered writes a node holds before it refuses more, counting 1 KiB extra for each batch. At a quarter of this it slows its clients down.'),
  'metadata.log.max.record.bytes.between.snapshots': setting(integer(1), 4 * MiB, 'How much metadata is logged between snapshots.'),
  'journal.file.bytes': setting(integer(16 * KiB, 1024 * MiB), 32 * MiB, 'The size of each journal file.'),
  'log.cache.bytes': setting(integer(0), 32 * MiB, 'The memory for recent batches.'),
  'log.retention.hours': setting(integer(-1, MAX_INT32), 7 * 24, 'Gives `log.retention.ms` if neither that nor `log.retention.minutes` is set.'),
  'log.retention.minutes': setting(unsetOr(integer(-1, MAX_INT32)), null, 'Gives `log.retention.ms` if that is not set.'),
  'log.roll.hours': setting(integer(1, MAX_INT32), 7 * 24, 'Gives `log.roll.ms` if that is not set.'),
  'log.retention.check.interval.ms': setting(integer(1), 300_000, 'How often the retention limits are applied.'),
  'log.cleaner.backoff.ms': setting(integer(1), 15_000, 'How long the cleaner rests when nothing is due for compaction.'),
  'log.cleaner.dedupe.buffer.size': setting(integer(KiB, 1024 * MiB), 16 * MiB, 'The cleaner’s memory for keys. More keys than fit go through a scratch file.'),
  'log.scrub.bytes.per.second': setting(integer(0), 4 * MiB, 'How fast stored batches are checked in the background. 0 turns that off.'),
  'log.scrub.interval.ms': setting(integer(1), DAY_MS, 'The least time from the start of one such check to the next.'),
  'log.dirs.min.free.bytes': setting(integer(0), 256 * MiB, 'The free space below which writes are refused, beyond what the node still has to write out.'),
  'logger.level': setting(oneOf('debug', 'info', 'warn', 'error'), 'info', 'The least severe event that the node logs.'),
} satisfies Record<string, Setting<unknown>>;

type TopicTable = typeof topicSettingTable;
type Values<Table extends Record<string, Setting<unknown>>> = {
  readonly [Name in keyof Table]: Table[Name]['default'];
};

export const nodeSettingTable = {
  ...ownSettingTable,
  ...(Object.fromEntries(
    Object.values(topicSettingTable).flatMap((row) => (row.nodeName ? [[row.nodeName, row]] : [])),
  ) as {
    [Name in keyof TopicTable as TopicTable[Name]['nodeName'] & string]: TopicTable[Name];
  }),
};

export type NodeSettings = Values<typeof nodeSettingTable>;
export type TopicSettings = Values<TopicTable>;

/** Settings as people write them. */
export type SettingTexts = Readonly<Record<string, string>>;

export function unknownSettingMessage(scope: 'node' | 'topic', name: string): string {
  const known = Object.keys(scope === 'node' ? nodeSettingTable : topicSettingTable);
  // Kafka names many settings twice, once for a topic and once as a node's default.
  const names = Object.entries(topicSettingTable).map(([topic, row]) => ({
    topic,
    node: row.nodeName,
  }));
  const twin = names.find((pair) => pair.topic === name || pair.node === name)?.[scope];
  const advice = twin ? ` Did you mean ${quote(twin)}?` : didYouMean(name, known);
  return `Unknown ${scope} setting ${quote(name)}.${advice}`;
}

function parseAll<Table extends Record<string, Setting<unknown>>>(
  table: Table,
  scope: 'node' | 'topic',
  texts: SettingTexts,
): Result<Partial<Values<Table>>> {
  const values: Record<string, unknown> = {};
  for (const [name, written] of Object.entries(texts)) {
    const forOneListener = scope === 'node' ? prefixedRow(name) : undefined;
    const row = Object.hasOwn(table, name) ? table[name] : forOneListener;
    if (!row) return failure('INVALID_CONFIG', unknownSettingMessage(scope, name));
    values[name] = row.type.parse(written.trim());
    if (values[name] === undefined) {
      return failure(
        'INVALID_CONFIG',
        `${name} must be ${row.type.expects}, not ${quote(written)}.`,
      );
    }
  }
  return success(values as Partial<Values<Table>>);
}

/** Settings that give another in a larger unit. Of two that give the same, the later one wins. */
const inLargerUnits = [
  ['log.retention.hours', 'log.retention.ms', HOUR_MS],
  ['log.retention.minutes', 'log.retention.ms', 60_000],
  ['log.roll.hours', 'log.roll.ms', HOUR_MS],
] as const;

/** One setting by itself, with no regard to the others. */
export const checkNodeSetting = (name: string, written: string): Result<unknown> =>
  parseAll(nodeSettingTable, 'node', { [name]: written });

export function parseNodeSettings(texts: SettingTexts): Result<NodeSettings> {
  const given = parseAll(nodeSettingTable, 'node', texts);
  if (!given.ok) return given;
  const defaults = Object.entries(nodeSettingTable).map(([name, row]) => [name, row.default]);
  const implied = inLargerUnits.flatMap(([name, msName, unitMs]) => {
    const count = given.value[name];
    return typeof count === 'number' ? [[msName, Math.max(-1, count * unitMs)]] : [];
  });
  const unwritten = Object.fromEntries([...defaults, ...implied]) as NodeSettings;
  const settings = { ...unwritten, ...given.value };
  return checkRoles(settings) ?? success(settings);
}

function checkRoles(settings: NodeSettings) {
  const { 'process.roles': roles, 'controller.quorum.voters': first, 'node.id': nodeId } = settings;
  if (roles.length === 0)
    return failure('INVALID_CONFIG', 'process.roles needs broker, controller or both.');
  const wouldVote = first.length === 0 || first.some(({ id }) => id === nodeId);
  if (roles.includes('controller') || !wouldVote) return undefined;
  const message = `With process.roles=broker, controller.quorum.voters must list the controllers, and not node ${nodeId} itself.`;
  return failure('INVALID_CONFIG', message);
}

/** Kafka's topic settings that ask for nothing that matters here. Tools copy them, so they are taken. */
const withoutEffect =
  /^(compression\.(type|\w+\.level)|flush\.(messages|ms)|index\.interval\.bytes|segment\.(index\.bytes|jitter\.ms)|preallocate|file\.delete\.delay\.ms|message\.(format\.version|downconversion\.enable)|local\.retention\.(ms|bytes))=|^(unclean\.leader\.election|remote\.storage)\.enable=false$/;

/** A topic's own settings, over the defaults of this node. */
export function parseTopicSettings(texts: SettingTexts, node: NodeSettings): Result<TopicSettings> {
  const meaningful = Object.entries(texts).filter((pair) => !withoutEffect.test(pair.join('=')));
  const given = parseAll(topicSettingTable, 'topic', Object.fromEntries(meaningful));
  if (!given.ok) return given;
  const defaults = Object.entries(topicSettingTable).map(([name, row]) => [
    name,
    row.nodeName ? node[row.nodeName] : row.default,
  ]);
  return success({ ...(Object.fromEntries(defaults) as TopicSettings), ...given.value });
}

/** The same for settings that the controller has already accepted. */
export function topicSettings(texts: SettingTexts, node: NodeSettings): TopicSettings {
  return unwrap(parseTopicSettings(texts, node));
}

/** The minimum that applies to a partition with this many replicas. */
export function minInSyncReplicas(settings: TopicSettings, replicaCount: number): number {
  return Math.min(replicaCount, settings['min.insync.replicas'] ?? (replicaCount >= 3 ? 2 : 1));
}

/** Follows the cluster's configured size, never the number of brokers that happen to be up. */
export function defaultReplicaCount(settings: NodeSettings): number {
  const firstVoters = Math.max(1, settings['controller.quorum.voters'].length);
  return settings['default.replication.factor'] ?? Math.min(3, firstVoters);
}
