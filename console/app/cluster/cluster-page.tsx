import { useMemo, useRef } from 'preact/hooks';
import { NO_NODE } from '../../../src/model/ids.ts';
import { Card, Stat, Stats } from '../../ui/surfaces.tsx';
import type { Answer } from '../api.ts';
import { bytes, count, plural } from '../format.ts';
import { Heading } from '../parts/heading.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { withSample } from '../parts/time-chart.tsx';
import { usePolled } from '../polling.ts';
import { useServingNode } from '../shell/serving-node.ts';
import { Brokers } from './brokers.tsx';
import { Findings, HealthBadge, Moves } from './health.tsx';
import { Quorum } from './quorum.tsx';
import { sampleOf, TrafficCharts, type TrafficSample } from './traffic-charts.tsx';
import { intervalOf } from './traffic.ts';

const SAMPLE_MS = 1000;

/** It outlasts the page, so the charts keep their past while another page is shown. */
let samples: readonly TrafficSample[] = [];

export function ClusterPage() {
  const cluster = usePolled('cluster', {}, SAMPLE_MS);
  const health = usePolled('health', {});
  const quorum = usePolled('quorum', {});
  return (
    <>
      <Heading
        title="Cluster"
        badges={!health.failure && health.value && <HealthBadge findings={health.value.findings} />}
      >
        <span class="muted mono" title="The cluster’s id">
          {useServingNode().clusterId}
        </span>
      </Heading>
      <Loaded polled={cluster}>
        {(value) => (
          <>
            {health.value && <Findings findings={health.value.findings} />}
            <Overview cluster={value} />
            <Moves />
            <Card title="Metadata quorum" flush>
              <Loaded polled={quorum}>{(state) => <Quorum quorum={state} />}</Loaded>
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

function Overview({ cluster }: { cluster: Answer<'cluster'> }) {
  const { brokers, controllerId, offline, underReplicated } = cluster;
  const last = useRef<typeof brokers>([]);
  const intervals = useMemo(() => {
    const found = brokers.map(({ id, vitals }) =>
      intervalOf(last.current.find((each) => each.id === id)?.vitals, vitals),
    );
    if (last.current.length > 0)
      samples = withSample(samples, sampleOf(found.filter((each) => each !== undefined)));
    last.current = brokers;
    return found;
  }, [brokers]);
  const live = brokers.filter(({ fenced }) => !fenced).length;
  return (
    <>
      <Stats>
        <Stat label="Live brokers" tone={live < brokers.length ? 'warn' : undefined}>
          {live} of {brokers.length}
        </Stat>
        <Stat label="Controller" tone={controllerId === NO_NODE ? 'bad' : undefined}>
          {controllerId === NO_NODE ? 'None' : `Node ${controllerId}`}
        </Stat>
        <Stat label={`Partitions in ${plural(cluster.topicCount, 'topic')}`}>
          {count(cluster.partitionCount)}
        </Stat>
        <Stat label="Under-replicated" tone={underReplicated > 0 ? 'warn' : undefined}>
          {count(underReplicated)}
        </Stat>
        <Stat label="Offline" tone={offline > 0 ? 'bad' : undefined}>
          {count(offline)}
        </Stat>
        <Stat label="Stored">
          {bytes(brokers.reduce((sum, { vitals }) => sum + (vitals?.storedBytes ?? 0), 0))}
        </Stat>
      </Stats>
      <TrafficCharts samples={samples} />
      <Card title="Brokers" flush>
        <Brokers
          brokers={brokers.map((broker, at) => ({ ...broker, interval: intervals[at] }))}
          controllerId={controllerId}
        />
      </Card>
    </>
  );
}
