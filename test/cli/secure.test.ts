import { X509Certificate } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { localCluster } from '../support/command-line.ts';
import { keelson, keelsonJson, shellWith } from '../support/in-process.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

test('one command starts a secure cluster, which the others reach with its files', async (t) => {
  const { up, dir } = await localCluster(t);
  const { nodes, caFile, passwordFile } = await up('--nodes 1 --secure');
  const list = (...flags) => keelson('topic list --bootstrap', nodes[0].grpc, flags);
  t.like(await list('--tls-ca', caFile, '--user', 'admin', '--password-file', passwordFile), {
    status: 0,
  });
  const untrusting = await list('--user', 'admin', '--password-file', passwordFile);
  t.is(untrusting.status, 5);
  t.regex(untrusting.stderr, /is untrusted/);
  t.like(await keelsonJson('user whoami', dir), { principal: 'User:admin' });
  const shell = shellWith({ XDG_CONFIG_HOME: scratchFolder(t) });
  await shell.keelsonJson('profile set local', dir);
  t.like(await shell.keelsonJson('user whoami --profile local'), { principal: 'User:admin' });
  t.deepEqual((await up()).nodes, nodes);
  t.is(statSync(passwordFile).mode & 0o77, 0);

  const { stderr } = await list('--password=hunter2');
  t.regex(stderr, /KEELSON_PASSWORD/);
  t.notRegex(stderr, /hunter2/);
});

test('certificates are issued for named hosts, with keys that only their owner reads', async (t) => {
  const dir = join(scratchFolder(t), 'security');
  const { nodes } = await keelsonJson(
    'certificate node a.test,10.0.0.1 *.b.test --valid-for 2w --dir',
    [dir],
  );
  const files = nodes.map(({ settings }) => settings['ssl.keystore.location']);
  const [first, second] = files.map((file) => new X509Certificate(readFileSync(file)));
  const authority = new X509Certificate(readFileSync(join(dir, 'ca.pem')));
  t.is(Math.round((Date.parse(first.validTo) - Date.now()) / 86_400_000), 14);
  t.true(first.verify(authority.publicKey) && second.verify(authority.publicKey));
  t.deepEqual(
    [first.checkIP('10.0.0.1'), second.checkHost('x.b.test'), second.checkHost('a.test')],
    ['10.0.0.1', '*.b.test', undefined],
  );
  for (const file of [...files, join(dir, 'ca.key')]) t.is(statSync(file).mode & 0o77, 0);
});
