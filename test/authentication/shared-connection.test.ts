import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { json } from 'node:stream/consumers';
import test from 'ava';
import { httpsGet, secureNode } from '../support/secure-node.ts';

test('a changed password lets another user’s request finish on the same HTTP connection', async (t) => {
  const { node, ca, admin, setPassword } = await secureNode(t);
  await setPassword('alice', 'old');
  const agentUsedByAlice = async () => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1, ca });
    t.teardown(() => agent.destroy());
    await httpsGet(node.http, '/metrics', { agent, auth: 'alice:old' });
    return agent;
  };
  const slow = request(`https://${node.http}/api/node`, {
    agent: await agentUsedByAlice(),
    method: 'POST',
    auth: `${admin.user}:${admin.password}`,
    headers: { 'content-type': 'application/json' },
  });
  const answered = once(slow, 'response');
  slow.write('{');
  const [[idle]] = Object.values((await agentUsedByAlice()).freeSockets);
  const cut = once(idle, 'close');
  await setPassword('alice', 'new');
  await cut;
  slow.end('}');
  t.like(await json((await answered)[0]), { value: { user: 'admin' } });
});
