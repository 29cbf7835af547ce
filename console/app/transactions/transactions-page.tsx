import { Checkbox } from '../../ui/controls.tsx';
import { Badge, Card, Empty } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { adjust, linkTo, useAddress } from '../address.ts';
import { change, type Answer } from '../api.ts';
import { count, duration } from '../format.ts';
import { DialogButton } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Filter, NoMatch, Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';
import { Abort, OpenRecordsLink, TransactionState, TransactionView } from './transaction-view.tsx';

export function TransactionsPage() {
  const id = useAddress().text('id');
  return id ? <TransactionView key={id} transactionalId={id} /> : <TransactionList />;
}

function TransactionList() {
  const address = useAddress();
  const filter = address.text('filter');
  const onlyOpen = address.flag('open');
  const polled = usePolled(
    'transactions',
    { filter, onlyOpen, page: address.pageIndex(), blockagePage: address.pageIndex('held') },
    1000,
  );
  const none = onlyOpen ? (
    <Empty icon="check" title="No transaction is open" />
  ) : (
    <Empty icon="transactions" title="No transactional ids yet">
      One appears when a producer starts with a transactional id.
    </Empty>
  );
  return (
    <>
      <Heading title="Transactions">
        <Checkbox checked={onlyOpen} onChange={(open) => adjust({ open, page: undefined })}>
          Only open ones
        </Checkbox>
        <Filter label="Filter transactional ids" />
      </Heading>
      <Loaded polled={polled}>
        {(page) => (
          <>
            <Card flush>
              <Table
                label="Transactions"
                rows={page.rows}
                keyOf={({ transactionalId }) => transactionalId}
                empty={filter ? <NoMatch things="transactional ids" /> : none}
                columns={[
                  {
                    title: 'Transactional id (TID)',
                    fill: 32,
                    cell: ({ transactionalId: id }) => (
                      <a href={linkTo('transactions', { id })}>{id}</a>
                    ),
                  },
                  {
                    title: 'State',
                    fill: 26,
                    cell: ({ state, holdsReaders }) => (
                      <span class="beside">
                        <TransactionState state={state} />
                        {holdsReaders && <Badge tone="warn">Holds readers back</Badge>}
                      </span>
                    ),
                  },
                  { title: 'Producer id (PID)', number: true, cell: ({ producer }) => producer.id },
                  { title: 'Epoch', number: true, cell: ({ producer }) => producer.epoch },
                  {
                    title: 'Partitions',
                    number: true,
                    cell: ({ partitionCount }) => count(partitionCount),
                  },
                  { title: 'Open for', number: true, cell: ({ ageMs }) => duration(ageMs) },
                  { title: 'Timeout', number: true, cell: ({ timeoutMs }) => duration(timeoutMs) },
                ]}
              />
              <Pager of={page} />
            </Card>
            <Blockages blockages={page.blockages} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Blockages({ blockages }: { blockages: Answer<'transactions'>['blockages'] }) {
  return (
    <Card title="Where readers are held back" flush>
      <Table
        label="Held partitions"
        rows={blockages.rows}
        keyOf={({ topic, partition, producer, firstOffset }) =>
          [topic, partition, producer.id, firstOffset].join()
        }
        empty={
          <p class="padded muted">
            Nowhere: readers of committed records can reach the end of every partition.
          </p>
        }
        columns={[
          {
            title: 'Partition',
            fill: 24,
            cell: ({ topic, partition }) => (
              <a href={linkTo('topics', { topic, partition })}>
                {topic}/{partition}
              </a>
            ),
          },
          {
            title: 'Held by',
            fill: 30,
            cell: ({ owner, producer }) =>
              owner ? (
                <a href={linkTo('transactions', { id: owner.transactionalId })}>
                  {owner.transactionalId}
                </a>
              ) : (
                `Producer ${producer.id}`
              ),
          },
          {
            title: 'Readers stop at',
            number: true,
            cell: (blockage) => <OpenRecordsLink {...blockage} />,
          },
          { title: 'Offsets waiting', number: true, cell: ({ heldOffsets }) => count(heldOffsets) },
          { title: 'Open for', number: true, cell: ({ owner }) => duration(owner?.ageMs) },
          {
            title: 'Action',
            number: true,
            cell: ({ topic, partition, producer, owner }) => (
              <DialogButton
                text="Abort"
                kind="quiet"
                obstacle={blockages.abortObstacle}
                dialog={(close) => (
                  <Abort
                    name={owner?.transactionalId ?? `Producer ${producer.id}`}
                    close={close}
                    submit={() =>
                      change('abortBlockage', {
                        topic,
                        partition,
                        producerId: producer.id,
                        producerEpoch: producer.epoch,
                      })
                    }
                  />
                )}
              />
            ),
          },
        ]}
      />
      <Pager of={blockages} parameter="held" />
    </Card>
  );
}
