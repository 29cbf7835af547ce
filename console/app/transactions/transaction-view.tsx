import type { Result } from '../../../src/model/errors.ts';
import { Icon } from '../../ui/icon.tsx';
import { Badge, Card, Empty, Stat, Stats } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo, useAddress } from '../address.ts';
import { change } from '../api.ts';
import { count, duration, UNKNOWN } from '../format.ts';
import { DialogButton, FormDialog, type Closable } from '../parts/form.tsx';
import { Heading } from '../parts/heading.tsx';
import { Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';

const tones = {
  Empty: 'neutral',
  Ongoing: 'accent',
  PrepareCommit: 'accent',
  PrepareAbort: 'warn',
  CompleteCommit: 'good',
  CompleteAbort: 'neutral',
} as const;

export function TransactionState({ state }: { state: keyof typeof tones }) {
  return <Badge tone={tones[state]}>{state}</Badge>;
}

export function OpenRecordsLink({
  topic,
  partition,
  firstOffset: at,
}: {
  topic: string;
  partition: number;
  firstOffset: number;
}) {
  return (
    <a href={linkTo('records', { topic, partition, from: 'offset', at, raw: true })}>{count(at)}</a>
  );
}

export function Abort({
  name,
  ...form
}: Closable & { name: string; submit: () => Promise<Result<{ aborted: boolean }>> }) {
  return (
    <FormDialog
      title="Abort this transaction?"
      action="Abort transaction"
      isDangerous
      done={({ aborted }) =>
        aborted ? 'Aborted the transaction.' : 'The transaction had already ended.'
      }
      {...form}
    >
      <strong class="clipped">{name}</strong>
      <p>
        Readers of committed records will never see what it wrote, in any partition, and its offsets
        are dropped. Its producer may begin another.
      </p>
    </FormDialog>
  );
}

export function TransactionView({ transactionalId }: { transactionalId: string }) {
  const polled = usePolled(
    'transaction',
    { transactionalId, page: useAddress().pageIndex() },
    1000,
  );
  const { value } = polled;
  return (
    <>
      <Heading
        title={transactionalId}
        within={{ label: 'Transactions', href: linkTo('transactions') }}
        badges={value && <TransactionState state={value.state} />}
      >
        {value && (
          <>
            <a
              class="button"
              href={linkTo('actors', { kind: 'transaction', name: transactionalId })}
            >
              <Icon name="actors" />
              Statechart
            </a>
            <DialogButton
              text="Abort"
              kind="danger"
              obstacle={
                value.abortObstacle ?? (value.state !== 'Ongoing' && 'No transaction is open.')
              }
              dialog={(close) => (
                <Abort
                  name={transactionalId}
                  close={close}
                  submit={() => change('abortTransaction', { transactionalId })}
                />
              )}
            />
          </>
        )}
      </Heading>
      <Loaded polled={polled}>
        {({ producer, ageMs, timeoutMs, coordinator, partitions }) => (
          <>
            <Stats>
              <Stat label="Producer id (PID)">{producer.id}</Stat>
              <Stat label="Epoch">{producer.epoch}</Stat>
              <Stat label="Open for">{duration(ageMs)}</Stat>
              <Stat label="Timeout">{duration(timeoutMs)}</Stat>
              <Stat label="Coordinator">Node {coordinator}</Stat>
            </Stats>
            <Card title="Partitions in the transaction" flush>
              <Table
                label="Partitions"
                rows={partitions.rows}
                keyOf={({ topic, partition }) => `${topic}/${partition}`}
                empty={
                  <Empty icon="transactions" title="No partitions">
                    A partition is listed from a transaction’s first write to it until its marker.
                  </Empty>
                }
                columns={[
                  {
                    title: 'Partition',
                    fill: 40,
                    cell: ({ topic, partition }) => (
                      <a href={linkTo('topics', { topic, partition })}>
                        {topic}/{partition}
                      </a>
                    ),
                  },
                  {
                    title: 'Readers',
                    cell: ({ blockage }) =>
                      blockage ? (
                        <Badge tone="warn">Held back by this transaction</Badge>
                      ) : (
                        <span class="muted">Not held by this transaction</span>
                      ),
                  },
                  {
                    title: 'Readers stop at',
                    number: true,
                    cell: ({ blockage }) =>
                      blockage ? <OpenRecordsLink {...blockage} /> : UNKNOWN,
                  },
                  {
                    title: 'Offsets waiting',
                    number: true,
                    cell: ({ blockage }) => count(blockage?.heldOffsets),
                  },
                ]}
              />
              <Pager of={partitions} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
