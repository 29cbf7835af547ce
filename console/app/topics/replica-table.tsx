import { NO_NODE } from '../../../src/model/ids.ts';
import { Badge } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo } from '../address.ts';
import type { Answer } from '../api.ts';
import { bytes, count, plural } from '../format.ts';

type Partition = Answer<'partitions'>['rows'][number];
type Replica = Partition['replicas'][number];

interface Row extends Replica {
  readonly of: Partition;
  readonly isFirst: boolean;
}

/** How much of a bar is given to its unsettled end, for each doubling of that, and at most. */
const SHARE_PER_DOUBLING = 0.04;
const MAX_MAGNIFIED_SHARE = 0.5;

const zones = {
  stable: 'Stable',
  open: 'Behind an open transaction',
  uncommitted: 'Not yet committed',
  missing: 'Still to copy',
};

/** Replicas differ by a few offsets in millions, so the part in which they do is magnified. */
function LogBar({ log, of }: Row) {
  if (!log) return <span class="muted small">No answer</span>;
  const logs = of.replicas.flatMap((replica) => replica.log ?? []);
  const low = Math.min(...logs.map(({ lastStableOffset }) => lastStableOffset));
  const high = Math.max(...logs.map(({ endOffset }) => endOffset));
  const magnified = Math.min(MAX_MAGNIFIED_SHARE, SHARE_PER_DOUBLING * Math.log2(1 + high - low));
  const settled =
    low <= log.startOffset
      ? 0
      : Math.min(1 - magnified, (low - log.startOffset) / (high - log.startOffset));
  const shareAt = (offset: number) =>
    settled + ((1 - settled) * (offset - low)) / (high - low || 1);
  const ends = [log.lastStableOffset, log.highWatermark, log.endOffset, high];
  return (
    <span class="log-bar" aria-hidden="true">
      {Object.entries(zones).map(([zone, meaning], at) => {
        const from = ends[at - 1];
        const share = shareAt(ends[at]!) - (from === undefined ? 0 : shareAt(from));
        const title = `${meaning}: ${plural(ends[at]! - (from ?? log.startOffset), 'offset')}`;
        return (
          share > 0 && (
            <span class={`zone ${zone}`} style={{ flexGrow: share * 100 }} title={title} />
          )
        );
      })}
    </span>
  );
}

function Role({ nodeId, isInSync, isJoining, log, of }: Row) {
  if (log?.damagedOffsets)
    return (
      <Badge tone="bad" title={`It cannot read ${plural(log.damagedOffsets, 'offset')}.`}>
        Damaged
      </Badge>
    );
  if (nodeId === of.leader)
    return (
      <Badge tone="accent" title={`In leader epoch ${of.leaderEpoch}`}>
        Leader
      </Badge>
    );
  if (isJoining) return <Badge title="A move has added it, and it is catching up.">Joining</Badge>;
  return isInSync ? <Badge>In sync</Badge> : <Badge tone="warn">Out of sync</Badge>;
}

/** A row for each assigned replica, in order of preference for leading. */
export function ReplicaTable({
  topic,
  partitions,
}: {
  topic: string;
  partitions: readonly Partition[];
}) {
  const rows = partitions.flatMap((of) =>
    of.replicas.map((replica, at) => ({ ...replica, of, isFirst: at === 0 })),
  );
  return (
    <div class="replicas">
      <Table
        label="Replicas"
        rows={rows}
        keyOf={({ of, nodeId }) => `${of.partition}/${nodeId}`}
        classOf={({ isFirst }) => (isFirst ? 'first' : 'continued')}
        columns={[
          {
            title: 'Partition',
            cell: ({ of: { partition, leader }, isFirst }) =>
              isFirst ? (
                <span class="beside">
                  <a href={linkTo('topics', { topic, partition })}>Partition {partition}</a>
                  {leader === NO_NODE && <Badge tone="bad">No leader</Badge>}
                </span>
              ) : (
                <span class="unseen">Partition {partition}</span>
              ),
          },
          {
            title: 'Replica',
            cell: ({ nodeId, of, log }) => (
              <a
                class="nowrap"
                href={linkTo('actors', {
                  kind: 'replica',
                  name: topic,
                  partition: of.partition,
                  node: nodeId,
                })}
                title={log?.state}
              >
                Node {nodeId}
              </a>
            ),
          },
          { title: 'Role', cell: (row) => <Role {...row} /> },
          { title: 'Log', fill: 28, cell: (row) => <LogBar {...row} /> },
          { title: 'Start', number: true, cell: ({ log }) => count(log?.startOffset) },
          { title: 'Last stable', number: true, cell: ({ log }) => count(log?.lastStableOffset) },
          { title: 'High watermark', number: true, cell: ({ log }) => count(log?.highWatermark) },
          { title: 'Log end', number: true, cell: ({ log }) => count(log?.endOffset) },
          { title: 'Size', number: true, cell: ({ log }) => bytes(log?.bytes) },
        ]}
      />
      <p class="footnote row">
        {Object.entries(zones).map(([zone, meaning]) => (
          <span class="key">
            <span class={`zone ${zone}`} />
            {meaning}
          </span>
        ))}
        <span class="push">The end of each bar is magnified.</span>
      </p>
    </div>
  );
}
