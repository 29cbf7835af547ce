import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { localCluster } from '../support/command-line.ts';
import { secureNode } from '../support/secure-node.ts';
import { launchChromium } from './chromium.ts';
import { eventually, openConsole } from './console-page.ts';

let browser;
test.before(async () => (browser = await launchChromium()));
test.after.always(() => browser.close());

test('the pages follow a broker’s death and return, their own node’s too (quick)', async (t) => {
  const cluster = await localCluster(t);
  const { nodes } = await cluster.up('--nodes 3');
  const client = new Client({ bootstrap: nodes.map(({ grpc }) => grpc) });
  t.teardown(() => client.close());
  await client.createTopic('orders');
  const producer = await client.producer('orders');
  await producer.send({ value: 'before' });
  const [{ leader }] = (await client.describeTopic('orders')).partitions;
  const victim = nodes.find(({ id }) => id === leader);
  const survivor = nodes.find(({ id }) => id !== leader);

  const open = async (node, address) => {
    const user = await openConsole(t, browser, `http://${node.http}`);
    await user.visit(address);
    return user;
  };
  const overview = await open(survivor, 'cluster');
  const follower = await open(survivor, 'records?topic=orders&follow=true');
  const stranded = await open(victim, 'topics?topic=orders');
  await overview.says(/3 of 3/);
  await follower.lists('Records', ['Value'], ['before']);
  await stranded.says(/Leader/);

  process.kill(victim.pid, 'SIGKILL');
  await overview.says(/Degraded[^]*2 of 3/);
  await overview.lists(
    'Brokers',
    ['Broker', 'Status'],
    new RegExp(`^Node ${victim.id}\\|Fenced$`, 'm'),
  );
  await producer.send({ value: 'after' });
  await follower.lists('Records', ['Value'], ['after', 'before']);
  await stranded.says(new RegExp(`Node ${victim.id}, which serves this page, does not answer`));
  await overview.visit('topics?topic=orders');
  await overview.lists(
    'Replicas',
    ['Replica', 'Role', 'Log'],
    new RegExp(`^Node ${victim.id}\\|Out of sync\\|No answer$`, 'm'),
  );
  await overview.follow(`Node ${victim.id}`);
  await overview.says(/Not available just now/);

  await cluster.up();
  await overview.says(/follower\.subscribed\.replicating|leader\.serving/);
  await stranded.lists('Replicas', ['Role', 'Log end'], /^((Leader|In sync)\|2\n?){3}$/);
  await eventually(t, () => stranded.page.getByRole('alert').count(), 0);
  t.deepEqual([...overview.problems, ...follower.problems], []);
  // The browser itself reports each request that found no server.
  t.deepEqual(
    stranded.problems.filter((problem) => !/net::ERR_(CONNECTION|EMPTY)_/.test(problem)),
    [],
  );

  await overview.visit('cluster');
  for (const { id, pid } of (await cluster.status()).nodes)
    if (id !== survivor.id) process.kill(pid, 'SIGKILL');
  await overview.says(/hears no controller[^]*Critical[^]*Not answering/);
  t.deepEqual(overview.problems, []);
});

test('a secure cluster asks for a sign-in, and shows each user only their own (quick)', async (t) => {
  const { node, client, admin, setPassword } = await secureNode(t);
  const owner = client(admin);
  for (const topic of ['public', 'payroll']) await owner.createTopic(topic);
  await owner.append('public', 0, [{ value: 'hello' }]);
  await setPassword('zoë', 'pass:wörd-1234');
  await owner.access.createAcls([
    { resourceType: 'topic', resourceName: 'public', principal: 'User:zoë', operation: 'Read' },
  ]);

  // The node's certificate comes from the test's own authority, which the browser does not know.
  const user = await openConsole(t, browser, `https://${node.http}`, { ignoreHTTPSErrors: true });
  const { page, visit, fill, press, follow, says, lists } = user;
  const signIn = async (name, password) => {
    await fill({ 'User name': name, Password: password });
    await press('Sign in');
  };
  await visit('records?topic=public');
  await signIn('zoë', 'wrong');
  await says(/The user name or the password is wrong/);
  await signIn('zoë', 'pass:wörd-1234');
  await lists('Records', ['Value'], ['hello']);
  t.true(await page.getByRole('button', { name: 'Produce' }).isDisabled());
  t.notRegex(
    await page.evaluate(() => JSON.stringify([localStorage, sessionStorage])),
    /1234|Basic/,
  );

  await page.reload();
  await follow('Topics');
  await lists('Topics', ['Topic'], ['public']);
  for (const address of [
    'cluster',
    'records?topic=payroll',
    'topics?topic=public&tab=settings',
    'actors',
  ]) {
    await visit(address);
    await says(/You lack the right to see this/);
  }

  await setPassword('zoë', 'another-password');
  await says(/Your session has ended/);
  await signIn(admin.user, admin.password);
  await says(/Statechart on node 1/);
  await press('Sign out');
  await page.getByRole('heading', { name: 'Sign in' }).waitFor();
  t.deepEqual(user.problems, []);
});
