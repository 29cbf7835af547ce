import { once } from 'node:events';
import { connect } from 'node:http2';
import { Server } from '@grpc/grpc-js';
import test from 'ava';
import { serveOnSocket } from '../../src/platform/grpc-socket-server.ts';
import { openListenerOptions } from '../support/open-listener.ts';

test('the listener opens both of its HTTP/2 windows wide', async (t) => {
  const listener = await serveOnSocket(new Server(), await openListenerOptions(t), true);
  t.teardown(() => listener.close());
  const session = connect(`http://127.0.0.1:${listener.port}`);
  await once(session, 'remoteSettings');
  await new Promise((resolve) => session.ping(resolve));
  t.is(session.remoteSettings.initialWindowSize, 8 * 1024 * 1024);
  t.is(session.state.remoteWindowSize, 8 * 1024 * 1024);
  session.destroy();
});
