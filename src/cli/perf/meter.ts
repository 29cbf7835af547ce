import { createHistogram } from 'node:perf_hooks';
import type { OutputFlags } from '../declare.ts';
import { counted, megabytes, print } from '../output.ts';

export const DEFAULT_DURATION_MS = 10_000;

const percentiles = { p50: 50, p95: 95, p99: 99, p999: 99.9, max: 100 };

/** Counts records from the moment that it is made, in fixed memory. */
export class Meter {
  readonly startMs = performance.now();
  records = 0;
  #bytes = 0;
  readonly #latencyMicros = createHistogram();

  count(valueBytes: number): void {
    this.records++;
    this.#bytes += valueBytes;
  }

  time(latencyMs: number): void {
    this.#latencyMicros.record(Math.max(1, Math.round(latencyMs * 1000)));
  }

  throughput(): string {
    const seconds = this.#seconds();
    const rate = `${counted(Math.round(this.records / seconds), 'record')}/s`;
    const total = `${counted(this.records, 'record')} in ${seconds.toFixed(1)} s`;
    return `${total}: ${rate}, ${megabytes(this.#bytes / seconds)}/s`;
  }

  print(flags: OutputFlags): void {
    const seconds = this.#seconds();
    const timed = this.#latencyMicros.count > 0;
    const latencies = Object.entries(percentiles).map(
      ([name, rank]) => [name, this.#latencyMicros.percentile(rank) / 1000] as const,
    );
    const result = {
      records: this.records,
      bytes: this.#bytes,
      seconds,
      recordsPerSecond: this.records / seconds,
      bytesPerSecond: this.#bytes / seconds,
      latencyMs: timed ? Object.fromEntries(latencies) : null,
    };
    const latency = latencies.map(([name, ms]) => `${name} ${ms.toFixed(2)}`).join(', ');
    print(flags, result, () => this.throughput() + (timed ? `\nLatency in ms: ${latency}` : ''));
  }

  #seconds(): number {
    return (performance.now() - this.startMs) / 1000;
  }
}
