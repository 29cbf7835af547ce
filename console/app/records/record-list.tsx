import { useEffect, useMemo } from 'preact/hooks';
import type { ShownBytes, ShownRecord } from '../../../src/api/http/console/shown-record.ts';
import { Button } from '../../ui/controls.tsx';
import { Badge, Empty, Loading, Notice } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { useAddress } from '../address.ts';
import { changeCount, unreachable, type Request } from '../api.ts';
import { bytes, count, dateTime, plural } from '../format.ts';
import { Refusal } from '../parts/loaded.tsx';
import { useTask } from '../polling.ts';
import { Browsing, keyOf, offsetsLeft, type Browsed } from './browsing.ts';
import { render, type Format } from './bytes.ts';
import { Standing } from './standing.tsx';

function Cell({ shown, format }: { shown: ShownBytes | null; format: Format }) {
  const rendering = useMemo(() => shown && render(shown, format, 'line'), [shown, format]);
  if (!shown || !rendering) return <span class="muted">null</span>;
  if (shown.length === 0) return <span class="muted">empty</span>;
  const { text, isBinary, isCut } = rendering;
  return (
    <span class={`bytes ${format}`}>
      {isBinary && <Badge>binary</Badge>}
      {isCut && <Badge title="Only its start is shown.">{bytes(shown.length)}</Badge>}
      <bdi class="mono">
        {text}
        {isCut && '…'}
      </bdi>
    </span>
  );
}

export function RecordList({
  query,
  format,
  isFollowing,
}: {
  query: Request<'records'>;
  format: Format;
  isFollowing: boolean;
}) {
  const address = useAddress();
  // A record that was just produced shows at once.
  const browsing = useMemo(() => new Browsing(query), [changeCount.use()]);
  const state = browsing.state.use();
  const { records, partitions, failures, failure, hasSkipped } = state;
  useEffect(() => {
    void browsing.more();
    return () => browsing.stop();
  }, [browsing]);
  useTask((unwanted) => browsing.settle(unwanted), [browsing]);
  useTask(
    async (unwanted) => (isFollowing ? browsing.follow(unwanted) : undefined),
    [browsing, isFollowing],
  );

  if (!partitions) return failure ? <Refusal failure={failure} /> : <Loading />;
  const isPlain = ({ isTransactional }: ShownRecord) => !isTransactional;
  return (
    <>
      {failure && failure !== unreachable && (
        <Notice tone="warn">{failure.message} Trying again…</Notice>
      )}
      {failures.length > 0 && (
        <Notice tone="warn">
          Records of {plural(failures.length, 'partition')} are missing here. Partition{' '}
          {failures[0]!.partition}: {failures[0]!.message}
        </Notice>
      )}
      {hasSkipped && (
        <Notice tone="neutral">
          Records came faster than they can be shown, so the list has gaps.
        </Notice>
      )}
      <Table
        label="Records"
        rows={records}
        keyOf={keyOf}
        classOf={({ fate, marker }) => (marker ? 'marker' : fate)}
        empty={<NoRecords query={query} state={state} isFollowing={isFollowing} />}
        columns={[
          { title: 'Partition', number: true, cell: ({ partition }) => partition },
          {
            title: 'Offset',
            number: true,
            cell: (record) => (
              <a href={address.with({ record: keyOf(record) })}>{count(record.offset)}</a>
            ),
          },
          {
            title: 'Time',
            cell: ({ timestampMs }) => <span class="muted nowrap">{dateTime(timestampMs)}</span>,
          },
          ...(query.isRaw && !records.every(isPlain)
            ? [
                {
                  title: 'Transaction',
                  cell: (record: ShownRecord) => <Standing record={record} />,
                },
              ]
            : []),
          {
            title: 'Key',
            fill: 16,
            cell: ({ key, marker }) =>
              !marker && <Cell shown={key} format={format === 'json' ? 'text' : format} />,
          },
          {
            title: 'Value',
            fill: 58,
            cell: ({ value, marker, producer }) =>
              marker ? (
                <span class="muted">Ends a transaction of producer {producer.id}</span>
              ) : (
                <Cell shown={value} format={format} />
              ),
          },
          {
            title: 'Headers',
            number: true,
            cell: ({ headerCount }) => (
              <span class="muted">{headerCount > 0 && count(headerCount)}</span>
            ),
          },
        ]}
      />
      <div class="row pager">
        <span class="muted" role={isFollowing ? undefined : 'status'}>
          {plural(records.length, 'record')} shown.{' '}
          {offsetsLeft(partitions) > 0
            ? `${plural(offsetsLeft(partitions), 'offset')} left to ${query.filter ? 'search' : 'load'}.`
            : 'There are no more.'}
        </span>
        <span class="push" />
        {offsetsLeft(partitions) > 0 && !isFollowing && (
          <Button onClick={() => (state.isSearching ? browsing.stop() : void browsing.more())}>
            {state.isSearching ? 'Stop searching' : query.isBackward ? 'Load older' : 'Load newer'}
          </Button>
        )}
      </div>
    </>
  );
}

function NoRecords({
  query,
  state,
  isFollowing,
}: {
  query: Request<'records'>;
  state: Browsed;
  isFollowing: boolean;
}) {
  if (state.isSearching) return <Loading />;
  if (isFollowing)
    return (
      <Empty icon="records" title="Waiting for records">
        They appear here as they are written.
      </Empty>
    );
  const hint = !query.isRaw && 'Aborted records, and those behind an open transaction, are hidden.';
  if (query.filter)
    return (
      <Empty icon="search" title="No records match">
        {hint}
      </Empty>
    );
  return (
    <Empty icon="records" title="No records here">
      {hint}
    </Empty>
  );
}
