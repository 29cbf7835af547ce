import { Card } from '../../ui/surfaces.tsx';
import { byteRate, duration, rate } from '../format.ts';
import { TimeChart } from '../parts/time-chart.tsx';
import { quantileOf, rateOf, type Interval } from './traffic.ts';

export const sampleOf = (intervals: readonly Interval[]) => ({
  timeMs: Date.now(),
  bytesIn: rateOf(intervals, 'appendedBytes'),
  bytesOut: rateOf(intervals, 'fetchedBytes'),
  recordsIn: rateOf(intervals, 'appendedRecords'),
  recordsOut: rateOf(intervals, 'fetchedRecords'),
  medianMs: quantileOf(intervals, 'appendTimes', 0.5),
  tailMs: quantileOf(intervals, 'appendTimes', 0.99),
  syncMs: quantileOf(intervals, 'syncTimes', 0.99),
});

export type TrafficSample = ReturnType<typeof sampleOf>;

export function TrafficCharts({ samples }: { samples: readonly TrafficSample[] }) {
  return (
    <div class="columns">
      <Card title="Throughput">
        <TimeChart
          label="Bytes a second"
          points={samples}
          format={byteRate}
          isBinary
          series={[
            { label: 'Written', valueOf: (each) => each.bytesIn },
            { label: 'Read', valueOf: (each) => each.bytesOut },
          ]}
        />
      </Card>
      <Card title="Records">
        <TimeChart
          label="Records a second"
          points={samples}
          format={rate}
          series={[
            { label: 'Written', valueOf: (each) => each.recordsIn },
            { label: 'Read', valueOf: (each) => each.recordsOut },
          ]}
        />
      </Card>
      <Card title="Write latency">
        <TimeChart
          label="Time to acknowledge a write"
          points={samples}
          format={duration}
          series={[
            { label: 'p50', valueOf: (each) => each.medianMs },
            { label: 'p99', valueOf: (each) => each.tailMs },
            { label: 'Disk p99', valueOf: (each) => each.syncMs },
          ]}
        />
      </Card>
    </div>
  );
}
