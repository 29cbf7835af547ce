import http2 from 'node:http2';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { launch } from '../support/secure-node.ts';

test('a connection that has used up its stream ids is replaced, and its calls go on', async (t) => {
  const { node } = await launch(t);
  const { connect } = http2;
  const sessions = [];
  http2.connect = (...given) => sessions[sessions.push(connect(...given)) - 1];
  t.teardown(() => (http2.connect = connect));
  await using client = new Client({ bootstrap: node.grpc, timeoutMs: 5000 });
  await client.createTopic('events');
  await client.append('events', 0, [{ value: 'a' }]);
  const reader = client.read('events', 0)[Symbol.asyncIterator]();
  await reader.next();

  sessions[0].setNextStreamID(2 ** 31 - 3);
  for (let call = 0; call < 5; call++) await client.listTopics();
  await client.append('events', 0, [{ value: 'b' }]);
  t.is(String((await reader.next()).value[0].value), 'b');
  t.is(sessions.length, 2);
});
