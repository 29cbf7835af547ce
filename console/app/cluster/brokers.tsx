import { Badge } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo } from '../address.ts';
import type { Answer } from '../api.ts';
import { byteRate, bytes, count, duration, UNKNOWN } from '../format.ts';
import { Meter } from '../parts/meter.tsx';
import { rateOf, type Interval } from './traffic.ts';

type Broker = Answer<'cluster'>['brokers'][number] & { readonly interval: Interval | undefined };

const NEARLY_FULL = 0.85;

function Status({ fenced, isFull, isDraining, vitals }: Broker) {
  if (fenced)
    return (
      <Badge tone="bad" title="It is taken for dead, and leads nothing.">
        Fenced
      </Badge>
    );
  if (!vitals) return <Badge tone="warn">Not answering</Badge>;
  if (isFull) return <Badge tone="bad">Disk full</Badge>;
  if (vitals.damagedReplicas > 0) return <Badge tone="warn">Damaged</Badge>;
  return isDraining ? <Badge tone="warn">Draining</Badge> : <Badge tone="good">Live</Badge>;
}

function Disk({ vitals }: Broker) {
  if (!vitals?.diskTotalBytes) return <>{UNKNOWN}</>;
  const { diskFreeBytes, diskTotalBytes } = vitals;
  const share = 1 - diskFreeBytes / diskTotalBytes;
  return (
    <span class="beside" title={`${Math.round(share * 100)}% of ${bytes(diskTotalBytes)} is used`}>
      <Meter share={share} tone={share > NEARLY_FULL ? 'warn' : 'accent'} />
      {bytes(diskFreeBytes)} free
    </span>
  );
}

export function Brokers({
  brokers,
  controllerId,
}: {
  brokers: readonly Broker[];
  controllerId: number;
}) {
  const hasRacks = brokers.some(({ rack }) => rack);
  return (
    <Table
      label="Brokers"
      rows={brokers}
      keyOf={({ id }) => id}
      columns={[
        {
          title: 'Broker',
          cell: ({ id, isControllerOnly }) => (
            <span class="beside">
              <a href={linkTo('actors', { kind: 'broker', node: id })}>Node {id}</a>
              {id === controllerId && <Badge tone="accent">Controller</Badge>}
              {isControllerOnly && <Badge>No replicas</Badge>}
            </span>
          ),
        },
        { title: 'Status', cell: (broker) => <Status {...broker} /> },
        {
          title: 'gRPC address',
          fill: 16,
          cell: ({ endpoints: { grpc, kafka, peer } }) => (
            <span class="mono" title={`gRPC ${grpc}\nKafka ${kafka}\nPeers ${peer}`}>
              {grpc}
            </span>
          ),
        },
        ...(hasRacks ? [{ title: 'Rack', fill: 8, cell: ({ rack }: Broker) => rack }] : []),
        { title: 'Leaders', number: true, cell: ({ vitals }) => count(vitals?.leaders) },
        { title: 'Replicas', number: true, cell: ({ vitals }) => count(vitals?.replicas) },
        {
          title: 'Written',
          number: true,
          cell: ({ interval }) => (
            <span class="steady">{byteRate(interval && rateOf([interval], 'appendedBytes'))}</span>
          ),
        },
        {
          title: 'Read',
          number: true,
          cell: ({ interval }) => (
            <span class="steady">{byteRate(interval && rateOf([interval], 'fetchedBytes'))}</span>
          ),
        },
        { title: 'Stored', number: true, cell: ({ vitals }) => bytes(vitals?.storedBytes) },
        { title: 'Disk', cell: (broker) => <Disk {...broker} /> },
        { title: 'Up for', number: true, cell: ({ vitals }) => duration(vitals?.uptimeMs) },
      ]}
    />
  );
}
