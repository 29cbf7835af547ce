import { Card, Empty } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo, useAddress } from '../address.ts';
import { bytes, count, UNKNOWN } from '../format.ts';
import { DialogButton } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Filter, NoMatch, Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';
import { PartitionView } from './partition-view.tsx';
import { CreateTopic } from './topic-dialogs.tsx';
import { TopicHealth, TopicView } from './topic-view.tsx';

export function TopicsPage() {
  const address = useAddress();
  const topic = address.text('topic');
  const partition = address.number('partition');
  if (!topic) return <TopicList />;
  if (partition === undefined) return <TopicView key={topic} name={topic} />;
  return <PartitionView key={`${topic}/${partition}`} topic={topic} partition={partition} />;
}

function TopicList() {
  const address = useAddress();
  const filter = address.text('filter');
  const topics = usePolled('topics', { filter, page: address.pageIndex() });
  const none = (
    <Empty icon="topics" title="No topics yet">
      Create one here, or with <code>keelson topic create</code>.
    </Empty>
  );
  return (
    <>
      <Heading title="Topics">
        <Filter label="Filter topics" />
        <DialogButton
          text="Create topic"
          kind="primary"
          icon="plus"
          dialog={(close) => <CreateTopic close={close} />}
        />
      </Heading>
      <Card flush>
        <Loaded polled={topics}>
          {(page) => (
            <>
              <Table
                label="Topics"
                rows={page.rows}
                keyOf={({ id }) => id}
                empty={filter ? <NoMatch things="topics" /> : none}
                columns={[
                  {
                    title: 'Topic',
                    fill: 34,
                    cell: ({ name, isInternal }) => (
                      <>
                        <a href={linkTo('topics', { topic: name })} title={name}>
                          {name}
                        </a>
                        {isInternal && <span class="muted small"> internal</span>}
                      </>
                    ),
                  },
                  { title: 'Health', cell: (topic) => <TopicHealth {...topic} /> },
                  { title: 'Cleanup', cell: ({ policy }) => policy || UNKNOWN },
                  {
                    title: 'Partitions',
                    number: true,
                    cell: (topic) => count(topic.partitionCount),
                  },
                  { title: 'Replicas', number: true, cell: (topic) => topic.replicaCount },
                  { title: 'Offsets', number: true, cell: (topic) => count(topic.offsets) },
                  { title: 'Size', number: true, cell: (topic) => bytes(topic.bytes) },
                ]}
              />
              <Pager of={page} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
