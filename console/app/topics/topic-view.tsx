import { Checkbox, Tabs } from '../../ui/controls.tsx';
import { Icon } from '../../ui/icon.tsx';
import { Badge, Card, Empty, Stat, Stats } from '../../ui/surfaces.tsx';
import { adjust, linkTo, useAddress } from '../address.ts';
import { bytes, count, UNKNOWN } from '../format.ts';
import { DialogButton } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';
import { ReplicaTable } from './replica-table.tsx';
import { Settings } from './settings.tsx';
import { AddPartitions, DeleteTopic } from './topic-dialogs.tsx';

export function TopicHealth({
  offline,
  underReplicated,
}: {
  offline: number;
  underReplicated: number;
}) {
  if (offline > 0) return <Badge tone="bad">{count(offline)} offline</Badge>;
  if (underReplicated > 0)
    return <Badge tone="warn">{count(underReplicated)} under-replicated</Badge>;
  return <Badge tone="good">In sync</Badge>;
}

export function TopicView({ name }: { name: string }) {
  const tab = useAddress().choice('tab', ['partitions', 'settings']);
  const polled = usePolled('topic', { topic: name });
  const topic = polled.failure?.code === 'UNKNOWN_TOPIC' ? undefined : polled.value;
  return (
    <>
      <Heading
        title={name}
        within={{ label: 'Topics', href: linkTo('topics') }}
        badges={topic && <TopicHealth {...topic} />}
      >
        {topic && (
          <>
            <a class="button" href={linkTo('records', { topic: name })}>
              <Icon name="records" />
              Browse records
            </a>
            <DialogButton
              text="Add partitions"
              obstacle={topic.obstacles.grow}
              dialog={(close) => <AddPartitions topic={topic} close={close} />}
            />
            <DialogButton
              text="Delete"
              kind="danger"
              obstacle={topic.obstacles.delete}
              dialog={(close) => <DeleteTopic topic={topic} close={close} />}
            />
          </>
        )}
      </Heading>
      <Loaded polled={polled}>
        {(value) => (
          <>
            <Stats>
              <Stat label="Partitions">{count(value.partitionCount)}</Stat>
              <Stat label="Replicas of each">{value.replicaCount}</Stat>
              <Stat label="Offsets kept">{count(value.offsets)}</Stat>
              <Stat label="Size of all replicas">{bytes(value.bytes)}</Stat>
              <Stat label="Cleanup">{value.policy || UNKNOWN}</Stat>
            </Stats>
            <Tabs
              label="Parts of the topic"
              tabs={[
                {
                  label: 'Partitions',
                  href: linkTo('topics', { topic: name }),
                  isCurrent: tab === 'partitions',
                },
                {
                  label: 'Settings',
                  href: linkTo('topics', { topic: name, tab: 'settings' }),
                  isCurrent: tab === 'settings',
                },
              ]}
            />
            {tab === 'settings' ? (
              <Settings topic={name} obstacle={value.obstacles.configure} />
            ) : (
              <Partitions topic={name} />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Partitions({ topic }: { topic: string }) {
  const address = useAddress();
  const onlyTroubled = address.flag('troubled');
  const partitions = usePolled(
    'partitions',
    { topic, onlyTroubled, page: address.pageIndex() },
    1000,
  );
  const choice = (
    <Checkbox checked={onlyTroubled} onChange={(troubled) => adjust({ troubled, page: undefined })}>
      Only those with a replica out of sync
    </Checkbox>
  );
  return (
    <Card title="Partitions and their replicas" actions={choice} flush>
      <Loaded polled={partitions}>
        {(page) =>
          page.total === 0 ? (
            <Empty icon="check" title="Every replica is in sync" />
          ) : (
            <>
              <ReplicaTable topic={topic} partitions={page.rows} />
              <Pager of={page} />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
