import type { RunResult } from './run-result.ts';

const POWER_LOSS =
  'Power loss stays in the simulator. A killed process leaves its page cache behind, so this run cannot show that writes are synced before they are acknowledged.';
const NO_REPLAY = 'Timing is real, so the same command gives another history.';
const OWN_FAULTS = 'There were no faults but the commands given to this run.';

/** What each kind of run is, and what it cannot show. */
export const COVERAGE: Record<RunResult['kind'], { what: string; gaps: readonly string[] }> = {
  simulation: {
    what: 'Production code on a simulated clock, disk and network',
    gaps: [
      'Real sockets, files and processes, and Kafka’s wire protocol, are not run.',
      'Times are simulated, and code takes none: the charts say nothing of speed.',
      'One seed is one schedule of faults. A campaign tries many.',
    ],
  },
  processes: {
    what: 'Real processes on one machine',
    gaps: [
      POWER_LOSS,
      'The nodes share a kernel and a disk, and their network is loopback.',
      NO_REPLAY,
    ],
  },
  cluster: { what: 'An existing Keelson cluster', gaps: [POWER_LOSS, OWN_FAULTS, NO_REPLAY] },
  kafka: {
    what: 'A cluster that speaks Kafka’s protocol',
    gaps: [
      POWER_LOSS,
      OWN_FAULTS,
      'Only leaders are read back, so replicas that differ go unseen.',
      'The client library is under test too: an anomaly may be its own.',
      NO_REPLAY,
    ],
  },
  file: {
    what: 'A history from a file',
    gaps: [
      'Only what the file records is judged, and its order of events is trusted.',
      'A valid history shows nothing about faults that its run did not have.',
    ],
  },
};
