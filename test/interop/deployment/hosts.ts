/** Hosts of a test's own: network namespaces on one bridge, each with its own folders. Needs root. */
import { randomBytes } from 'node:crypto';
import { appendFileSync, cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { run } from '../peers/program.ts';

const ip = (line) => run({ program: 'ip', args: line.split(' ') });

/**
 * A command that sees `mounts` (folders, by where they appear) and nothing else in /opt, /var/lib or
 * /etc/keelson. The machine's own folders are not touched.
 */
export function confined({ etc, mounts, namespace, user = 0, env = {}, cwd = '/' }, words) {
  const binds = Object.entries(mounts).map(
    ([inside, { folder, readOnly }]) =>
      `mkdir -p ${inside}; mount --bind ${readOnly ? '-o ro ' : ''}"${folder}" ${inside}`,
  );
  const script = [
    'mount -t tmpfs none /opt',
    'mount -t tmpfs none /var/lib',
    `mount --bind "${etc}" /etc`,
    ...binds,
    `cd ${cwd}`,
    `exec setpriv --reuid ${user} --regid ${user} --clear-groups "$@"`,
  ];
  const variables = Object.entries(env).map((pair) => pair.join('='));
  const enter = namespace ? ['ip', 'netns', 'exec', namespace] : [];
  const [program, ...args] = [
    ...enter,
    'unshare',
    '--mount',
    'sh',
    '-ec',
    script.join('\n'),
    'sh',
    'env',
    ...variables,
    ...words,
  ];
  return { program, args };
}

export function copyOfEtc(t) {
  const etc = join(scratchFolder(t), 'etc');
  cpSync('/etc', etc, { recursive: true, verbatimSymlinks: true });
  mkdirSync(join(etc, 'keelson'), { recursive: true });
  return etc;
}

export async function makeHosts(t, names) {
  const prefix = `keelson-${randomBytes(3).toString('hex')}`;
  const etc = copyOfEtc(t);
  const addNamespace = async (name) => {
    await ip(`netns add ${name}`);
    t.teardown(() => ip(`netns delete ${name}`));
    return name;
  };
  const bridge = await addNamespace(`${prefix}-bridge`);
  await ip(`-n ${bridge} link add bridge0 up type bridge`);
  const hosts = [];
  for (const [at, name] of names.entries()) {
    const [namespace, address] = [await addNamespace(`${prefix}-${at}`), `10.77.0.${at + 1}`];
    await ip(
      `-n ${bridge} link add port${at} up master bridge0 type veth peer name eth0 netns ${namespace}`,
    );
    await ip(`-n ${namespace} address add ${address}/24 dev eth0`);
    for (const device of ['eth0', 'lo']) await ip(`-n ${namespace} link set ${device} up`);
    appendFileSync(join(etc, 'hosts'), `${address} ${name}\n`);
    hosts.push({ name, address, namespace, etc });
  }
  return hosts;
}
