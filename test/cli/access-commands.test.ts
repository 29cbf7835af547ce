import test from 'ava';
import { feed } from '../support/in-process.ts';
import { secureNode } from '../support/secure-node.ts';

test('users, ACLs and quotas are managed from the command line', async (t) => {
  const { node, ca, admin, client, save, log } = await secureNode(t);
  const reach = ['--bootstrap', node.grpc, '--tls-ca', save('trusted.pem', ca)];
  const signIn = ['--user', admin.user, '--password-file', save('admin.txt', admin.password)];
  const run = (words, input = '') => feed(input, words, reach, signIn);
  const json = async (words) => JSON.parse((await run(`${words} --json`)).stdout);
  const rightsIn = ({ acls }) =>
    acls.map((acl) => `${acl.permission} ${acl.operation} ${acl.resourceName}`);
  await client(admin).createTopic('orders');

  const set = await run('user set shop', '\uFEFF\r\npässword \r\n  \r\n');
  t.regex(set.stderr, /ends with a space/);
  t.is(String(set.stdout), 'Set the password of "shop".\n');
  const shop = client({ tls: { ca }, user: 'shop', password: 'pässword ' });
  const write = () => shop.append('orders', 0, [{ value: 'a' }]);
  await t.throwsAsync(write(), { message: /"User:shop".*no right to Describe on topic "orders"/ });

  const added = await json(
    'acl create --principal shop --producer --consumer --prefixed --topic ord --group g',
  );
  t.deepEqual(rightsIn(added), ['allow Read g', 'allow Read ord', 'allow Write ord']);
  t.is(await write(), 0);
  await client(admin).access.createAcls([
    {
      resourceType: 'topic',
      resourceName: '*',
      principal: 'User:shop',
      operation: 'Delete',
      permission: 'deny',
    },
  ]);
  t.regex((await run('acl delete --principal shop --prefixed')).stderr, /--prefixed needs/);
  t.deepEqual(rightsIn(await json('acl delete --principal User:shop')), rightsIn(added));
  t.deepEqual(rightsIn(await json('acl list --topic orders')), ['deny Delete *']);

  t.deepEqual(
    await json('quota set --default-user --producer-byte-rate 1.5MiB --max-connections none'),
    {
      quotas: [{ user: '', limits: { producer_byte_rate: 1_572_864 } }],
    },
  );
  t.regex((await run('user delete shop')).stderr, /would have its 1 ACL/);
  t.deepEqual(await client(admin).access.listUsers(), []);

  const spaced = [
    '--user',
    admin.user,
    '--password-file',
    save('spaced.txt', `${admin.password} \n`),
  ];
  const refused = await feed('', 'topic list', reach, spaced);
  t.is(refused.status, 5);
  t.regex(refused.stderr, /ends with a space/);

  const slip = await run('user set shop hunter2');
  t.is(slip.status, 2);
  t.notRegex(slip.stderr + log.lines.join(), /hunter2|pässword/);
  t.regex(
    (await run('acl create --principal a --operation write --group g')).stderr,
    /A group has none/,
  );
});
