import { startCluster } from '../../src/server/index.ts';

const PATIENCE = {
  'controller.quorum.fetch.timeout.ms': 15_000,
  'broker.session.timeout.ms': 30_000,
};

/**
 * The nodes share their event loop with every test of the file. On a busy machine a round between
 * them can outlast the default timeouts, and the election that follows fails whatever is in flight.
 */
export const startPatientCluster = (options) =>
  startCluster({ ...options, settings: { ...PATIENCE, ...options.settings } });
