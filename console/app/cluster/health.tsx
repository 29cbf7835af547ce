import type { Finding } from '../../../src/model/placement-operations.ts';
import { Badge, Card, Notice } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo, useAddress } from '../address.ts';
import { bytes } from '../format.ts';
import { Pager } from '../parts/listing.tsx';
import { Meter } from '../parts/meter.tsx';
import { Prose } from '../parts/prose.tsx';
import { usePolled } from '../polling.ts';

const tones = { critical: 'bad', warning: 'warn', notice: 'neutral' } as const;

export function HealthBadge({ findings: [gravest] }: { findings: readonly Finding[] }) {
  if (gravest?.severity === 'critical') return <Badge tone="bad">Critical</Badge>;
  return gravest?.severity === 'warning' ? (
    <Badge tone="warn">Degraded</Badge>
  ) : (
    <Badge tone="good">Healthy</Badge>
  );
}

export function Findings({ findings }: { findings: readonly Finding[] }) {
  if (findings.length === 0) return null;
  return (
    <section class="stack tight" aria-label="Health">
      {findings.map(({ severity, problem, remedy }) => (
        <Notice tone={tones[severity]}>
          <strong>{problem}</strong> <Prose text={remedy} />
        </Notice>
      ))}
    </section>
  );
}

/** Shown only while replicas are on the move. */
export function Moves() {
  const { value: moves } = usePolled('moves', { page: useAddress().pageIndex() });
  if (!moves?.total) return null;
  return (
    <Card title="Replica moves" flush>
      <Table
        label="Replica moves"
        rows={moves.rows}
        keyOf={({ topic, partition }) => `${topic}/${partition}`}
        columns={[
          {
            title: 'Partition',
            fill: 30,
            cell: ({ topic, partition }) => (
              <a href={linkTo('topics', { topic, partition })}>
                {topic}/{partition}
              </a>
            ),
          },
          { title: 'From nodes', cell: ({ from }) => from.join(', ') },
          { title: 'To nodes', cell: ({ to }) => to.join(', ') },
          {
            title: 'Copied',
            cell: ({ copiedBytes, totalBytes }) => (
              <span class="beside">
                <Meter share={copiedBytes / totalBytes} />
                {bytes(copiedBytes)} of {bytes(totalBytes)}
              </span>
            ),
          },
          {
            title: 'Status',
            cell: ({ waitsFor }) =>
              waitsFor.length > 0 ? (
                <Badge tone="warn">Waits for node {waitsFor.join(', ')}</Badge>
              ) : (
                <Badge tone="accent">Copying</Badge>
              ),
          },
        ]}
      />
      <Pager of={moves} />
    </Card>
  );
}
