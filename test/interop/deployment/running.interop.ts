/** Runs what each deployment file would run. */
import { once } from 'node:events';
import { chownSync, copyFileSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { launch, run } from '../peers/program.ts';
import { until } from '../pipeline.ts';
import { confined, copyOfEtc, makeHosts } from './hosts.ts';
import { buildImage } from './image.ts';
import { commandsOf, shell, textOf, yamlOf } from './project-files.ts';

const IDS = [1, 2, 3];

let image;
const cleanUps = [];
test.before(async () => (image = await buildImage({ teardown: (work) => cleanUps.push(work) })));
test.after.always(() => Promise.all(cleanUps.map((work) => work())));

/** A folder of the image's user, with copies of these files under new names. */
function volume(t, files = {}) {
  const folder = join(scratchFolder(t), 'volume');
  mkdirSync(folder);
  for (const [name, from] of Object.entries(files)) copyFileSync(from, join(folder, name));
  for (const name of ['', ...readdirSync(folder)])
    chownSync(join(folder, name), image.user, image.user);
  return folder;
}

const container = (host, mounts, env) => (words) =>
  confined({ ...host, user: image.user, mounts: { ...image.mounts, ...mounts }, env }, words);

const statusOf = (url) => [
  'node',
  '--eval',
  `require('https').get('${url}', { rejectUnauthorized: false }, (r) => process.exit(r.statusCode === 200 ? 0 : 1))`,
];

/** Each node has `inside(words)`, its `command`, and its readiness `probe`. `admin` is the command's words as that user. */
async function exercise(t, nodes, admin = ['keelson']) {
  let remarks = '';
  t.teardown(() => t.passed || t.log(remarks));
  const start = ({ inside, command }) => {
    const child = launch(inside(command));
    child.stderr.on('data', (text) => (remarks += text));
    t.teardown(() => child.kill('SIGKILL'));
    return child;
  };
  const isReady = ({ inside, probe }) =>
    run(inside(probe)).then(
      () => true,
      () => false,
    );
  const children = nodes.map(start);
  for (const node of nodes) await until('a node is ready', () => isReady(node));

  const keelson = (line, input?) => run(nodes[0].inside([...admin, ...line.split(' ')]), input);
  await keelson('topic create events --partitions 1 --replicas 3');
  await keelson('produce events', 'before\n');
  children[2].kill('SIGTERM');
  t.deepEqual(await once(children[2], 'exit'), [0, null]);
  t.false(await isReady(nodes[2]));
  await keelson('produce events', 'during\n');
  start(nodes[2]);
  await until('it is ready again', () => isReady(nodes[2]));
  t.is(JSON.parse(await keelson('topic describe events --json')).partitions[0].isr.length, 3);
  t.is(await keelson('consume events --exit-at-end'), 'before\nduring\n');

  const stranger = [
    'env',
    '-u',
    'KEELSON_USER',
    '-u',
    'KEELSON_PASSWORD_FILE',
    'KEELSON_TLS_CA=/etc/keelson/ca.pem',
    'keelson',
  ];
  const refused = run(
    nodes[0].inside([...stranger, 'topic', 'list', `--bootstrap=${nodes[1].name}:7090`, '--json']),
  );
  await t.throwsAsync(refused, { message: /UNAUTHENTICATED/ });
  t.notRegex(remarks, /settings\.ignored/);
}

test('the Compose file’s services form a secure cluster', async (t) => {
  const [{ services, volumes }] = yamlOf('deploy/compose.yaml');
  const folders = Object.fromEntries(Object.keys(volumes).map((name) => [name, volume(t)]));
  const containerOf = (host, service) => {
    const mounts = service.volumes
      .map((text) => text.split(':'))
      .map(([name, path, mode]) => [path, { folder: folders[name], readOnly: mode === 'ro' }]);
    return container(host, Object.fromEntries(mounts), { ...image.env, ...service.environment });
  };
  await run(
    containerOf({ etc: copyOfEtc(t) }, services.certificates)(services.certificates.command),
  );
  t.false(readdirSync(folders.security).includes('ca.key'));
  const hosts = await makeHosts(
    t,
    IDS.map((id) => `keelson-${id}`),
  );
  await exercise(
    t,
    hosts.map((host) => ({
      name: host.name,
      inside: containerOf(host, services[host.name]),
      command: image.command,
      probe: services[host.name].healthcheck.test.slice(1),
    })),
  );
});

test('the StatefulSet’s pods form a secure cluster', async (t) => {
  const cwd = scratchFolder(t);
  const [guide] = commandsOf('docs/deployment.md', 'Kubernetes');
  await run(shell(guide.split('\n')[0], cwd));
  const files = Array.from(
    guide.matchAll(/--from-file=(?:(\S+)=)?(\S+\/(\S+))/g),
    ([, key, path, name]) => [key ?? name, join(cwd, path)],
  );
  const { metadata, spec } = yamlOf('deploy/kubernetes.yaml').find(
    ({ kind }) => kind === 'StatefulSet',
  );
  const [{ env: variables, volumeMounts, ports, readinessProbe, livenessProbe }] =
    spec.template.spec.containers;
  const hosts = await makeHosts(
    t,
    IDS.map((id) => `${metadata.name}-${id}.${spec.serviceName}.${metadata.namespace}.svc`),
  );
  const pods = hosts.map((host, at) => {
    const env = { ...image.env };
    for (const { name, value = `${spec.ordinals.start + at}` } of variables) {
      env[name] = value.replaceAll(/\$\((\w+)\)/g, (_, earlier) => env[earlier]);
    }
    const mounts = volumeMounts.map(({ name, mountPath, readOnly }) => [
      mountPath,
      { folder: volume(t, name === 'data' ? {} : Object.fromEntries(files)), readOnly },
    ]);
    const probeOf = ({ httpGet: { port, path } }) =>
      statusOf(
        `https://${host.address}:${ports.find(({ name }) => name === port).containerPort}${path}`,
      );
    const inside = container(host, Object.fromEntries(mounts), env);
    return {
      name: host.name,
      inside,
      command: image.command,
      probe: probeOf(readinessProbe),
      liveness: probeOf(livenessProbe),
    };
  });
  await exercise(t, pods);
  await t.notThrowsAsync(run(pods[0].inside(pods[0].liveness)));
});

test('the systemd unit’s command forms a secure cluster', async (t) => {
  const cwd = scratchFolder(t);
  await run(shell(commandsOf('docs/deployment.md', 'systemd')[0], cwd));
  const command = /^ExecStart=(.*)$/m.exec(textOf('deploy/systemd/keelson.service'))[1].split(' ');
  const hosts = await makeHosts(
    t,
    IDS.map((id) => `keelson-${id}.example`),
  );
  const nodes = hosts.map((host, at) => {
    const properties = textOf('deploy/systemd/server.properties')
      .replace('node.id=1', `node.id=${at + 1}`)
      .replaceAll('//keelson-1.example', `//${host.name}`);
    writeFileSync(join(cwd, 'server.properties'), properties);
    const folder = volume(t, {
      'server.properties': join(cwd, 'server.properties'),
      'node.pem': join(cwd, `security/node-${host.name}.pem`),
      'ca.pem': join(cwd, 'security/ca.pem'),
      'admin.password': join(cwd, 'security/admin.password'),
    });
    const mounts = {
      '/etc/keelson': { folder, readOnly: true },
      '/var/lib/keelson': { folder: volume(t) },
    };
    const inside = container(host, mounts, { PATH: image.env.PATH });
    return {
      name: host.name,
      inside,
      command,
      probe: statusOf(`https://${host.name}:7080/readyz`),
    };
  });
  const asAdmin = Object.entries({ ...image.env, KEELSON_BOOTSTRAP: `${hosts[0].name}:7090` }).map(
    (pair) => pair.join('='),
  );
  await exercise(t, nodes, ['env', ...asAdmin, 'keelson']);
});
