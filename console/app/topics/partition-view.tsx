import { NO_NODE } from '../../../src/model/ids.ts';
import { Segmented } from '../../ui/controls.tsx';
import { Icon } from '../../ui/icon.tsx';
import { Badge, Card, Empty } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { adjust, linkTo, useAddress } from '../address.ts';
import type { Answer } from '../api.ts';
import { bytes, count, dateTime } from '../format.ts';
import { DialogButton } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';
import { ReplicaTable } from './replica-table.tsx';
import { TrimPartition } from './topic-dialogs.tsx';

export function PartitionView(where: { topic: string; partition: number }) {
  const { topic, partition } = where;
  const polled = usePolled('partition', where, 1000);
  const { value } = polled;
  return (
    <>
      <Heading
        title={`Partition ${partition}`}
        within={{ label: topic, href: linkTo('topics', { topic }) }}
        badges={value && <Badge>Leader epoch {value.leaderEpoch}</Badge>}
      >
        <a class="button" href={linkTo('records', where)}>
          <Icon name="records" />
          Browse records
        </a>
        {value && (
          <DialogButton
            text="Delete old records"
            kind="danger"
            obstacle={value.trimObstacle}
            dialog={(close) => <TrimPartition {...where} close={close} />}
          />
        )}
      </Heading>
      <Loaded polled={polled}>
        {(state) => (
          <>
            <Card title="Replicas" flush>
              <ReplicaTable topic={topic} partitions={[state]} />
            </Card>
            <Segments topic={topic} state={state} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Segments({
  topic,
  state: { partition, leader, replicas },
}: {
  topic: string;
  state: Answer<'partition'>;
}) {
  const address = useAddress();
  const nodeId = address.number('node') ?? (leader === NO_NODE ? replicas[0]!.nodeId : leader);
  const segments = usePolled('segments', { topic, partition, nodeId, page: address.pageIndex() });
  const choice = (
    <Segmented
      label="Replica"
      value={String(nodeId)}
      choices={replicas.map((each) => ({
        value: String(each.nodeId),
        label: `Node ${each.nodeId}`,
      }))}
      onChange={(node) => adjust({ node, page: undefined })}
    />
  );
  const toSecond = (ms: number) => dateTime(ms).replace(/\.\d+$/, '');
  return (
    <Card title="Segments" actions={choice} flush>
      {/* Another node's segments must not stand in for those of one that does not answer. */}
      <Loaded polled={segments.failure ? { failure: segments.failure } : segments}>
        {(page) => (
          <>
            <Table
              label="Segments"
              rows={page.rows}
              keyOf={({ baseOffset }) => baseOffset}
              empty={
                <Empty icon="records" title="No segments yet">
                  The first write begins one.
                </Empty>
              }
              columns={[
                {
                  title: 'First offset',
                  cell: ({ baseOffset: at }) => (
                    <a href={linkTo('records', { topic, partition, from: 'offset', at })}>
                      {count(at)}
                    </a>
                  ),
                },
                {
                  title: 'State',
                  cell: ({ isSealed }) =>
                    isSealed ? <Badge>Sealed</Badge> : <Badge tone="accent">Active</Badge>,
                },
                {
                  title: 'Offsets',
                  number: true,
                  cell: (each) => count(each.endOffset - each.baseOffset),
                },
                { title: 'Size', number: true, cell: (each) => bytes(each.bytes) },
                { title: 'Begun', number: true, cell: (each) => toSecond(each.createdMs) },
                {
                  title: 'Latest timestamp',
                  number: true,
                  cell: (each) => toSecond(each.maxTimestampMs),
                },
              ]}
            />
            <Pager of={page} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
