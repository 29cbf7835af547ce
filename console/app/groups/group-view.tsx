import { useMemo } from 'preact/hooks';
import { Segmented } from '../../ui/controls.tsx';
import { Icon } from '../../ui/icon.tsx';
import { Badge, Card, Empty, Stat, Stats } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { adjust, linkTo, useAddress } from '../address.ts';
import type { Answer } from '../api.ts';
import { count, roughly, UNKNOWN } from '../format.ts';
import { DialogButton } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Meter } from '../parts/meter.tsx';
import { TimeChart, withSample } from '../parts/time-chart.tsx';
import { usePolled } from '../polling.ts';
import { DeleteGroup, ResetOffsets } from './group-dialogs.tsx';

type Group = Answer<'group'>;

/** By group. It outlasts the view, so a chart keeps its past while another page is shown. */
const lagSamples = new Map<string, { timeMs: number; lag: number | undefined }[]>();

export function GroupState({ state }: { state: string }) {
  return (
    <Badge tone={state === 'Stable' ? 'good' : state === 'Empty' ? 'neutral' : 'warn'}>
      {state}
    </Badge>
  );
}

export function GroupView({ groupId }: { groupId: string }) {
  const address = useAddress();
  const order = address.choice('order', ['partition', 'lag']);
  const polled = usePolled(
    'group',
    { groupId, order, page: address.pageIndex(), memberPage: address.pageIndex('members') },
    1000,
  );
  const group = polled.failure?.code === 'UNKNOWN_GROUP' ? undefined : polled.value;
  const inUse = !!group?.memberCount && 'Stop the group’s members first.';
  const orders = [
    { value: 'partition', label: 'By partition' },
    { value: 'lag', label: 'By lag' },
  ] as const;
  return (
    <>
      <Heading
        title={groupId}
        within={{ label: 'Groups', href: linkTo('groups') }}
        badges={group && <GroupState state={group.state} />}
      >
        {group && (
          <>
            <a class="button" href={linkTo('actors', { kind: 'group', name: groupId })}>
              <Icon name="actors" />
              Statechart
            </a>
            <DialogButton
              text="Reset offsets"
              obstacle={
                group.obstacles.reset ??
                (inUse || (group.topics.length === 0 && 'It has no offsets.'))
              }
              dialog={(close) => (
                <ResetOffsets groupId={groupId} topics={group.topics} close={close} />
              )}
            />
            <DialogButton
              text="Delete"
              kind="danger"
              obstacle={group.obstacles.delete ?? inUse}
              dialog={(close) => <DeleteGroup groupId={groupId} close={close} />}
            />
          </>
        )}
      </Heading>
      <Loaded polled={polled}>
        {(value) => (
          <>
            <Stats>
              <Stat label="Lag">{count(value.lag)}</Stat>
              <Stat label="Members">{count(value.memberCount)}</Stat>
              <Stat label="Partitions">{count(value.partitions.total)}</Stat>
              <Stat label="Epoch">{count(value.epoch)}</Stat>
              <Stat label="Assignor">{value.assignor || UNKNOWN}</Stat>
              <Stat label="Coordinator">Node {value.coordinator}</Stat>
            </Stats>
            <LagChart group={value} />
            <Card title="Members" flush>
              <Members members={value.members} />
            </Card>
            <Card
              title="Offsets"
              flush
              actions={
                <Segmented
                  label="Order"
                  value={order}
                  choices={orders}
                  onChange={(picked) => adjust({ order: picked, page: undefined })}
                />
              }
            >
              <Offsets partitions={value.partitions} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

function LagChart({ group }: { group: Group }) {
  const points = useMemo(() => {
    const samples = withSample(lagSamples.get(group.groupId) ?? [], {
      timeMs: Date.now(),
      lag: group.lag,
    });
    lagSamples.set(group.groupId, samples);
    return samples;
  }, [group]);
  return (
    <Card title="Lag over time">
      <TimeChart
        label="Lag"
        points={points}
        format={roughly}
        series={[{ label: 'Offsets left to read', valueOf: ({ lag }) => lag }]}
      />
    </Card>
  );
}

function Assignment({ assignment, topicCount }: Group['members']['rows'][number]) {
  if (topicCount === 0) return <span class="muted">Nothing</span>;
  return (
    <>
      {assignment.map(({ topic, partitions, count: all }) => (
        <span class="clipped">
          <a href={linkTo('topics', { topic })}>{topic}</a> {partitions.join(', ')}
          {all > partitions.length && (
            <span class="muted"> and {count(all - partitions.length)} more</span>
          )}
        </span>
      ))}
      {topicCount > assignment.length && (
        <span class="muted">and {count(topicCount - assignment.length)} more topics</span>
      )}
    </>
  );
}

function Members({ members }: { members: Group['members'] }) {
  return (
    <>
      <Table
        label="Members"
        rows={members.rows}
        keyOf={({ memberId }) => memberId}
        empty={
          <p class="padded muted">
            The group has no members. Its offsets are kept until they expire.
          </p>
        }
        columns={[
          {
            title: 'Member',
            fill: 26,
            cell: ({ memberId, instanceId }) => (
              <>
                <span class="mono" title={memberId}>
                  {memberId}
                </span>
                {instanceId && <span class="clipped muted small">Instance {instanceId}</span>}
              </>
            ),
          },
          {
            title: 'Client id',
            fill: 20,
            cell: ({ clientId }) => <span title={clientId}>{clientId || UNKNOWN}</span>,
          },
          { title: 'Host', cell: ({ clientHost }) => clientHost || UNKNOWN },
          { title: 'Epoch', number: true, cell: ({ epoch }) => count(epoch) },
          { title: 'Assigned partitions', fill: 38, cell: (member) => <Assignment {...member} /> },
        ]}
      />
      <Pager of={members} parameter="members" />
    </>
  );
}

function Offsets({ partitions }: { partitions: Group['partitions'] }) {
  const worst = Math.max(...partitions.rows.map(({ lag }) => lag ?? 0));
  return (
    <>
      <Table
        label="Offsets"
        rows={partitions.rows}
        keyOf={({ topic, partition }) => `${topic}/${partition}`}
        empty={
          <Empty icon="records" title="No offsets">
            The group has committed nothing, and holds no partition.
          </Empty>
        }
        columns={[
          {
            title: 'Partition',
            fill: 26,
            cell: ({ topic, partition }) => (
              <a href={linkTo('topics', { topic, partition })}>
                {topic}/{partition}
              </a>
            ),
          },
          {
            title: 'Member',
            fill: 26,
            cell: ({ memberId }) => <span class="mono muted">{memberId || UNKNOWN}</span>,
          },
          {
            title: 'Committed',
            number: true,
            cell: ({ topic, partition, committedOffset: at, startOffset = 0 }) =>
              at === null ? (
                UNKNOWN
              ) : (
                <>
                  {at < startOffset && (
                    <Badge tone="warn" title={`The partition now starts at ${count(startOffset)}.`}>
                      Deleted unread
                    </Badge>
                  )}{' '}
                  <a href={linkTo('records', { topic, partition, from: 'offset', at })}>
                    {count(at)}
                  </a>
                </>
              ),
          },
          { title: 'End', number: true, cell: ({ endOffset }) => count(endOffset) },
          {
            title: 'Lag',
            number: true,
            cell: ({ lag }) => (
              <span class="beside">
                <span class="steady">{count(lag)}</span>
                <Meter share={(lag ?? 0) / worst} />
              </span>
            ),
          },
        ]}
      />
      <Pager of={partitions} />
    </>
  );
}
