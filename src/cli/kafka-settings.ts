/** What becomes of the settings of a Kafka broker that are not in Keelson's table. */
import { prefixedRow } from '../model/listener-settings.ts';
import { secret } from '../model/secret.ts';
import { nodeSettingTable, type Setting } from '../model/settings.ts';

export type Reading =
  | { readonly kind: 'setting'; readonly name: string; readonly isSecret: boolean }
  /** It has no meaning here, or Keelson is at least as safe as it asks. */
  | { readonly kind: 'ignored' }
  | { readonly kind: 'refused'; readonly reason: string }
  | { readonly kind: 'unknown' };

const rows = new Map<string, Setting<unknown>>(Object.entries(nodeSettingTable));

const olderNames = new Map([
  ['broker.id', 'node.id'],
  ['log.dir', 'log.dirs'],
]);

/** In a pattern, `*` stands for any text. */
const matcher = (patterns: string) =>
  new RegExp(
    `^(${patterns.trim().replaceAll('.', '\\.').replaceAll('*', '.*').split(/\s+/).join('|')})$`,
  );

/** Each would change what is kept, or who may do what. Only a value that Keelson meets may stay. */
// oxfmt-ignore
const demands = ([
  ['unclean.leader.election.enable', /^false$/i, 'Keelson elects only in-sync replicas. "keelson cluster recover" forces a partition on, and first shows what that loses.'],
  ['log.cleaner.enable', /^true$/i, 'Compaction cannot be turned off. Give a topic cleanup.policy=delete instead.'],
  ['remote.log.storage.system.enable', /^false$/i, 'There is no tiered storage, so records past the local limits would have no other copy.'],
  ['transaction.two.phase.commit.enable', /^false$/i, 'Transactions cannot take part in an outside two-phase commit.'],
  ['zookeeper.metadata.migration.enable', /^false$/i, 'Move from Kafka with MirrorMaker 2.'],
  ['*.policy.class.name client.quota.callback.class config.providers*', /^$/, 'Java plug-ins cannot run here, so nothing would do this one’s job.'],
  ['port host.name advertised.port advertised.host.name', /^$/, 'Write addresses in listeners and advertised.listeners.'],
  ['delegation.token.*.key', /^$/, 'There are no delegation tokens.'],
  ['*sasl.jaas.config', /^(?!.*(user_|Krb5|OAuth))/s, 'Users are kept in the cluster: make them with "keelson user set". There is no Kerberos or OAuth.'],
  ['ssl.* sasl.* security.* principal.* listener.name.* authorizer.* max.connection*', /^$/, 'Keelson does not have this security setting, and does not guess what it should protect.'],
] as const).map(([names, met, reason]) => ({ names: matcher(names), met, reason }));

const meaningless = matcher(`
  inter.broker.listener.name security.inter.broker.protocol sasl.mechanism.*.protocol
  sasl.server.max.receive.size ssl.endpoint.identification.algorithm ssl.protocol ssl.*manager.algorithm
  ssl.secure.random.implementation connections.max.reauth.ms

  zookeeper.connect* zookeeper.session.* zookeeper.sync.* zookeeper.ssl.* zookeeper.set.acl
  zookeeper.max.* zookeeper.clientCnxnSocket broker.id.generation.enable reserved.broker.max.id control.plane.listener.name
  leader.imbalance.per.broker.percentage password.encoder.*
  inter.broker.protocol.version log.message.format.version log.message.downconversion.enable

  *.threads num.*.threads.per.data.dir num.replica.fetchers *.purgatory.purge.interval.requests
  socket.*.buffer.bytes socket.connection.setup.* socket.listen.backlog.size queued.max.requests
  *.load.buffer.size *.cached.buffer.max.bytes *.append.linger.ms log.cleaner.io.*

  kafka.metrics.* kafka.csv.* metric.reporters metrics.* auto.include.jmx.reporter telemetry.max.bytes
  confluent.support.* confluent.metrics.* confluent.license.* confluent.balancer.*
  confluent.*.topic.replication.factor confluent.*.topic.replicas

  log.flush.* log.index.* log.preallocate log.roll.jitter.* log.segment.delete.delay.ms
  log.initial.task.delay.ms log.dir.failure.timeout.ms log.local.retention.* log.remote.*
  remote.log.*manager.* remote.log.reader.* remote.log.index.* remote.*.ms
  compression.* offsets.topic.compression.codec

  replica.fetch.* replica.socket.* replica.high.watermark.checkpoint.interval.ms replica.selector.class
  controlled.shutdown.* controller.performance.* controller.socket.timeout.ms
  controller.quorum.*.backoff.* controller.quorum.fetch.*.bytes controller.quorum.request.timeout.ms
  controller.quorum.auto.join.enable unclean.leader.election.interval.ms
  metadata.log.* metadata.max.* initial.broker.registration.timeout.ms server.max.startup.time.ms
  follower.fetch.* internal.* remote.log.metadata.* early.start.listeners request.timeout.ms *quota.window.* unstable.*

  fetch.max.bytes max.incremental.fetch.session.cache.slots max.request.partition.size.limit
  offsets.commit.* group.coordinator.* group.consumer.assign* group.consumer.m* group.consumer.regex.*
  group.share.* group.streams.* share.* errors.deadletterqueue.*
  delegation.token.*.ms
  producer.id.expiration.check.interval.ms add.partitions.to.txn.* transaction.*.cleanup.interval.ms
  transaction.partition.verification.enable
`);

export function readSetting(written: string, value: string): Reading {
  const name = olderNames.get(written) ?? written;
  const row = rows.get(name) ?? prefixedRow(name);
  if (row) return { kind: 'setting', name, isSecret: row.type === secret };
  if (meaningless.test(name)) return { kind: 'ignored' };
  const demand = demands.find(({ names }) => names.test(name));
  if (demand && !demand.met.test(value.trim())) return { kind: 'refused', reason: demand.reason };
  return { kind: demand ? 'ignored' : 'unknown' };
}
