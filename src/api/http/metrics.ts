/** `/metrics`. No label has an unbounded set of values. */
import { NO_NODE } from '../../model/ids.ts';
import { formatMetrics, type Metric, type Sample } from './metrics-format.ts';
import { survey, type Survey } from './metrics-survey.ts';
import type { Route } from './route.ts';

/** How many topics, and how many groups, get series of their own. */
const MAX_NAMED = 100;

const of =
  (type: Metric<Survey>['type']) =>
  (help: string, read: Metric<Survey>['read']): Metric<Survey> => ({ type, help, read });
const [counter, gauge, histogram] = [of('counter'), of('gauge'), of('histogram')];

const largest = <Item>(items: readonly Item[] | undefined, sizeOf: (item: Item) => number) =>
  items?.toSorted((one, other) => sizeOf(other) - sizeOf(one)).slice(0, MAX_NAMED);

const largestTopics = ({ topics }: Survey) => largest(topics, ({ bytes }) => bytes);

const eventCount = ({ vitals }: Survey, event: string) =>
  vitals.events.find(({ name }) => name === event)?.count ?? 0;

function brokersByState({ operations }: Survey): Sample[] {
  const brokers = [...operations.cluster.brokers.values()];
  const fenced = brokers.filter((broker) => broker.fenced).length;
  return [
    [{ state: 'live' }, brokers.length - fenced],
    [{ state: 'fenced' }, fenced],
  ];
}

function processSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// oxfmt-ignore
export const metricTable = {
  keelson_appended_records_total: counter('Records whose writes this node acknowledged to clients.', ({ vitals }) => vitals.appendedRecords),
  keelson_appended_bytes_total: counter('Their size, as batches.', ({ vitals }) => vitals.appendedBytes),
  keelson_fetched_records_total: counter('Records that this node fetched for clients.', ({ vitals }) => vitals.fetchedRecords),
  keelson_fetched_bytes_total: counter('Their size, as batches.', ({ vitals }) => vitals.fetchedBytes),
  keelson_append_failures_total: counter('Batches that got an error, by `code`.', ({ vitals }) => vitals.appendFailures.map(({ name, count }) => [{ code: name }, count])),
  keelson_unanswered_bytes: gauge('Writes that wait for their answer. At `queued.max.request.bytes`, more are refused.', ({ vitals }) => vitals.unansweredBytes),
  keelson_append_seconds: histogram('From the arrival of a batch to its acknowledgement.', ({ vitals }) => vitals.appendTimes),
  keelson_sync_seconds: histogram('One group commit of the journal.', ({ vitals }) => vitals.syncTimes),
  keelson_event_loop_delay_seconds: histogram('How late a timer ran, sampled ten times a second.', ({ vitals }) => vitals.eventLoopDelays),

  keelson_replicas: gauge('Replicas on this node.', ({ vitals }) => vitals.replicas),
  keelson_leader_replicas: gauge('Those that lead.', ({ vitals }) => vitals.leaders),
  keelson_damaged_replicas: gauge('Those with damage that is not yet repaired.', ({ vitals }) => vitals.damagedReplicas),
  keelson_follower_lag_max_offsets: gauge('How far the slowest connected follower is behind this node.', ({ vitals }) => vitals.maxFollowerLag),
  keelson_stored_bytes: gauge('The size of the replicas on this node.', ({ vitals }) => vitals.storedBytes),
  keelson_disk_free_bytes: gauge('Free space on the filesystem of the data folder.', ({ vitals }) => vitals.diskFreeBytes),
  keelson_disk_size_bytes: gauge('The size of that filesystem.', ({ vitals }) => vitals.diskTotalBytes),
  keelson_topic_stored_bytes: gauge(`The size of a \`topic\` on this node, for the ${MAX_NAMED} largest.`, (found) => largestTopics(found)?.map(({ name, bytes }) => [{ topic: name }, bytes])),
  keelson_topic_led_offsets: gauge('For the same topics, the sum of the high watermarks of the partitions that this node leads.', (found) => largestTopics(found)?.map(({ name, ledOffsets }) => [{ topic: name }, ledOffsets])),

  keelson_partitions: gauge('Partitions in the cluster, as this node sees it.', ({ vitals }) => vitals.partitions.all),
  keelson_offline_partitions: gauge('Those with no leader.', ({ vitals }) => vitals.partitions.offline),
  keelson_under_replicated_partitions: gauge('Those with a replica that is not live and in sync.', ({ vitals }) => vitals.partitions.underReplicated),
  keelson_under_min_isr_partitions: gauge('Those with too few such replicas to take writes.', ({ vitals }) => vitals.partitions.underMinimum),
  keelson_brokers: gauge('Brokers in the cluster, by `state`: live or fenced.', brokersByState),
  keelson_has_controller: gauge('1 if this node knows a controller.', ({ operations }) => Number(operations.controllerId !== NO_NODE)),
  keelson_is_controller: gauge('1 if it is the controller.', ({ operations }) => Number(operations.controllerId === operations.settings['node.id'])),
  keelson_metadata_offset: gauge('How much of the metadata log this node has applied.', ({ operations }) => operations.cluster.offset),
  keelson_elections_total: counter('Quorum elections that this node won.', (found) => eventCount(found, 'quorum.elected')),
  keelson_events_total: counter('What this node logged at `info` or above, by `event`.', ({ vitals }) => vitals.events.map(({ name, count }) => [{ event: name }, count])),

  keelson_groups: gauge('Groups that this node coordinates.', ({ groups }) => groups?.count),
  keelson_group_lag_offsets: gauge(`How far the committed offsets of a \`group\` are behind, for the ${MAX_NAMED} of them that are furthest.`, ({ groups }) => largest(groups?.lags, ({ lag }) => lag)?.map(({ groupId, lag }) => [{ group: groupId }, lag])),
  keelson_open_transactions: gauge('Unfinished transactions that this node coordinates.', ({ transactionAgesMs }) => transactionAgesMs?.length),
  keelson_oldest_transaction_seconds: gauge('The age of the oldest, or 0.', ({ transactionAgesMs }) => transactionAgesMs?.reduce((oldest, ageMs) => Math.max(oldest, ageMs / 1000), 0)),

  keelson_uptime_seconds: gauge('How long the node has run.', ({ vitals }) => vitals.uptimeMs / 1000),
  keelson_process_cpu_seconds_total: counter('CPU time of the process.', processSeconds),
  keelson_process_resident_bytes: gauge('Resident memory of the process.', () => process.memoryUsage.rss()),
};

export const metrics: Route = async (exchange) => {
  const text = formatMetrics(
    metricTable,
    await survey(await exchange.operations(), exchange.clock),
  );
  exchange.response
    .writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' })
    .end(text);
};
