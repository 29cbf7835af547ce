import { Button, Checkbox, Field, Segmented } from '../../ui/controls.tsx';
import { Card, Empty, Notice } from '../../ui/surfaces.tsx';
import { adjust, go, linkTo, useAddress } from '../address.ts';
import { refresh, type Answer } from '../api.ts';
import { count, dateTime } from '../format.ts';
import { DialogButton } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Filter } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { NamePicker, NumberPicker, Select } from '../parts/pickers.tsx';
import { usePolled } from '../polling.ts';
import { formats } from './bytes.ts';
import { Produce } from './produce.tsx';
import { RecordDialog } from './record-dialog.tsx';
import { RecordList } from './record-list.tsx';

const starts = { newest: 'Newest', oldest: 'Oldest', offset: 'An offset', time: 'A time' };

export function RecordsPage() {
  const topic = useAddress().text('topic');
  return <Records key={topic} name={topic} />;
}

function Records({ name }: { name: string }) {
  const address = useAddress();
  const polled = usePolled('recordSource', name ? { topic: name } : undefined);
  const topic = polled.value;
  const from = address.choice('from', ['newest', 'oldest', 'offset', 'time']);
  const at = address.number('at');
  const partition = address.number('partition');
  const isFollowing = address.flag('follow') && from === 'newest';
  return (
    <>
      <Heading title="Records">
        {topic && (
          <>
            <Button icon="refresh" onClick={refresh}>
              Refresh
            </Button>
            <Button
              icon={isFollowing ? 'pause' : 'play'}
              aria-pressed={isFollowing}
              onClick={() => {
                adjust({ follow: !isFollowing, from: undefined, at: undefined });
                if (!isFollowing) refresh();
              }}
            >
              Follow live
            </Button>
            <DialogButton
              text="Produce"
              kind="primary"
              icon="plus"
              obstacle={topic.writeObstacle}
              dialog={(close) => (
                <Produce
                  topic={name}
                  partition={partition}
                  partitionCount={topic.partitionCount}
                  close={close}
                />
              )}
            />
          </>
        )}
      </Heading>
      <div class="toolbar">
        <NamePicker
          label="Topic"
          kind="topic"
          value={name}
          onPick={(picked) => go(linkTo('records', { topic: picked }))}
        />
        {topic && (
          <>
            <NumberPicker
              label="Partition"
              value={partition}
              max={topic.partitionCount - 1}
              placeholder={
                topic.partitionCount > topic.maxMerged ? `0–${topic.maxMerged - 1}` : 'All'
              }
              onPick={(picked) => adjust({ partition: picked })}
            />
            <Select
              label="Start at"
              value={from}
              choices={starts}
              onPick={(picked) =>
                adjust({
                  from: picked,
                  at: picked === 'time' ? Date.now() - 60_000 : undefined,
                  follow: false,
                })
              }
            />
            {from === 'offset' && (
              <NumberPicker
                label="Offset"
                value={at}
                placeholder="0"
                onPick={(picked) => adjust({ at: picked })}
              />
            )}
            {from === 'time' && (
              <Field label="Local time">
                <input
                  type="datetime-local"
                  step={1}
                  defaultValue={dateTime(at ?? 0)
                    .slice(0, 19)
                    .replace(' ', 'T')}
                  onChange={({ currentTarget: { value } }) =>
                    value && adjust({ at: Math.max(0, new Date(value).getTime()) })
                  }
                />
              </Field>
            )}
            <Filter label="Filter by key, value or header" />
          </>
        )}
      </div>
      {name ? (
        <Loaded polled={polled}>
          {(source) => <Results name={name} source={source} isFollowing={isFollowing} />}
        </Loaded>
      ) : (
        <TopicChoice />
      )}
    </>
  );
}

function Results({
  name,
  source,
  isFollowing,
}: {
  name: string;
  source: Answer<'recordSource'>;
  isFollowing: boolean;
}) {
  const address = useAddress();
  const { partitionCount, maxMerged } = source;
  const from = address.choice('from', ['newest', 'oldest', 'offset', 'time']);
  const at = address.number('at');
  const chosen = address.number('partition');
  const format = address.choice('format', ['text', 'json', 'hex']);
  const partitions =
    chosen === undefined ? [...Array(Math.min(partitionCount, maxMerged)).keys()] : [chosen];
  const query = {
    topic: name,
    ranges: partitions.map((partition) => ({
      partition,
      from: from === 'offset' ? at : undefined,
    })),
    sinceMs: from === 'time' ? at : undefined,
    isBackward: from === 'newest',
    filter: address.text('filter'),
    isRaw: address.flag('raw'),
  };
  const [, partition, offset] = /^(\d+):(\d+)$/.exec(address.text('record')) ?? [];
  const options = (
    <>
      <Checkbox checked={query.isRaw} onChange={(raw) => adjust({ raw })}>
        Show markers, and aborted and open records
      </Checkbox>
      <Segmented
        label="Format"
        value={format}
        choices={formats}
        onChange={(picked) => adjust({ format: picked })}
      />
    </>
  );
  return (
    <>
      {chosen === undefined && partitionCount > maxMerged && (
        <Notice tone="neutral">
          These are the first {maxMerged} of {count(partitionCount)} partitions. Name a partition to
          see any other.
        </Notice>
      )}
      <Card title={query.isBackward ? 'Newest first' : 'Oldest first'} actions={options} flush>
        <RecordList
          key={source.topicId + JSON.stringify(query)}
          query={query}
          format={format}
          isFollowing={isFollowing}
        />
      </Card>
      {offset && (
        <RecordDialog
          topic={name}
          partition={Number(partition)}
          offset={Number(offset)}
          close={() => adjust({ record: undefined })}
        />
      )}
    </>
  );
}

function TopicChoice() {
  return (
    <Card flush>
      <Loaded polled={usePolled('names', { kind: 'topic', filter: '' })}>
        {(names) => (
          <Empty icon="records" title={names.length > 0 ? 'Choose a topic' : 'No topics yet'}>
            <div class="row choices">
              {names.slice(0, 12).map((topic) => (
                <a class="button" href={linkTo('records', { topic })}>
                  <span class="clipped">{topic}</span>
                </a>
              ))}
              {names.length === 0 && <a href={linkTo('topics')}>Create one</a>}
            </div>
          </Empty>
        )}
      </Loaded>
    </Card>
  );
}
