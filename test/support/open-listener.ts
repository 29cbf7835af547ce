import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { nodeClock as clock } from '../../src/platform/node-clock.ts';
import { silentLogger as logger } from '../../src/platform/silent-logger.ts';
import { planListeners } from '../../src/server/listeners.ts';
import { NodeSecurity } from '../../src/server/node-security.ts';

/** The options of a listener that lets everybody at these operations, on a free port. */
export async function openListenerOptions(t, operations = new Promise(() => {})) {
  const settings = unwrap(parseNodeSettings({}));
  const gatekeeper = operations.then((started) => ({ operationsFor: () => started }));
  gatekeeper.catch(() => {});
  const shared = { settings, clock, logger, gatekeeper };
  const security = new NodeSecurity(shared);
  t.teardown(() => security.close());
  const { grpc } = await planListeners(settings, logger);
  await security.open([grpc]);
  return { host: '127.0.0.1', port: 0, ...shared, ...security.forClients(grpc) };
}
