import { calls } from '../../src/api/http/console/calls.ts';
import { silentLogger } from '../../src/platform/silent-logger.ts';

/** The console's calls, as a simulated node serves them. */
export const consoleOf =
  (cluster, node, clock = cluster.scheduler.clock()) =>
  (name, request) =>
    calls[name](request, {
      operations: node.operations,
      clock,
      logger: silentLogger,
    });
