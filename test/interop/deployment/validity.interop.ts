/** Has each deployment file read by the program that it is for. */
import { generateKeyPairSync } from 'node:crypto';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { installFromConda } from '../peers/conda.ts';
import { freePorts } from '../peers/free-ports.ts';
import { launch, run } from '../peers/program.ts';
import { until } from '../pipeline.ts';
import { commandsOf, pathOf, shell } from './project-files.ts';

const fromConda = async (pin, name) => join(await installFromConda(pin), 'bin', name);

test('Compose takes the Compose file, which publishes ports only on loopback', async (t) => {
  const program = await fromConda('docker-compose=5.5.1', 'docker-compose');
  const { services } = JSON.parse(
    await run({
      program,
      args: ['--file', pathOf('deploy/compose.yaml'), 'config', '--format=json'],
    }),
  );
  const published = Object.values(services).flatMap(({ ports = [] }) => ports);
  t.deepEqual(new Set(published.map((port) => port.host_ip)), new Set(['127.0.0.1']));
});

test('systemd takes the unit with no remark, and rates it as little exposed', async (t) => {
  const analyze = (script) =>
    run({
      program: 'sh',
      args: ['-c', `systemd-analyze ${script} "$0" 2>&1`, pathOf('deploy/systemd/keelson.service')],
    });
  t.is(await analyze('verify'), '');
  t.regex(await analyze('security --offline=true'), /Overall exposure level.*: [01]\.\d/);
});

test('a Kubernetes API server takes the guide’s commands under the restricted pod standard', async (t) => {
  const cwd = scratchFolder(t);
  const [etcdPort, peerPort, port] = await freePorts(3);
  const serve = (command) => {
    const child = launch({ ...command, cwd }, 'ignore');
    t.teardown(() => child.kill('SIGKILL'));
  };
  const etcd = `http://127.0.0.1:${etcdPort}`;
  const apiServer = await fromConda('kubernetes-server=1.34.3', 'kube-apiserver');
  serve({
    program: await fromConda('etcd=3.4.16', 'etcd'),
    args: [
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
      `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
    ],
  });
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(join(cwd, 'key.pem'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(join(cwd, 'tokens.csv'), 'test,admin,1,system:masters\n');
  const flags = `--etcd-servers=${etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port=${port} --cert-dir=. --token-auth-file=tokens.csv --service-account-key-file=key.pem --service-account-signing-key-file=key.pem --service-account-issuer=test --service-cluster-ip-range=10.96.0.0/16`;
  serve({ program: apiServer, args: flags.split(' ') });

  const kubectl = await fromConda('kubernetes-client=1.34.3', 'kubectl');
  const connection = `--server=https://127.0.0.1:${port} --token=test --insecure-skip-tls-verify --cache-dir=. --warnings-as-errors`;
  const script = (text) =>
    run(shell(`kubectl() { "${kubectl}" ${connection} "$@"; }\n${text}`, cwd));
  await until('the API server is ready', () =>
    script('kubectl get --raw /readyz').catch(() => false),
  );
  symlinkSync(pathOf('deploy'), join(cwd, 'deploy'));
  // The standard is enforced on pods. Of a StatefulSet it only warns, and only with this label.
  const guide = commandsOf('docs/deployment.md', 'Kubernetes')[0].replace(
    'enforce=restricted',
    '$& pod-security.kubernetes.io/warn=restricted',
  );
  t.regex(
    await script(guide),
    /poddisruptionbudget.policy\/keelson created\nstatefulset.apps\/keelson created/,
  );
});
