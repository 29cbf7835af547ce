/** Carries out the Dockerfile's steps with no container engine, on the Node that it names. */
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { installFromConda } from '../peers/conda.ts';
import { run } from '../peers/program.ts';
import { confined, copyOfEtc } from './hosts.ts';
import { pathOf, textOf } from './project-files.ts';

export async function buildImage(t) {
  const lines = textOf('Dockerfile')
    .replaceAll('\\\n', '')
    .matchAll(/^([A-Z]+) (.*)$/gm);
  const steps = Array.from(lines, ([, verb, rest]) => ({ verb, rest }));
  const all = (verb) => steps.filter((step) => step.verb === verb).map(({ rest }) => rest);

  const node = await installFromConda(`nodejs=${/^node:(\d+)/.exec(all('FROM')[0])[1]}`);
  const [workdir] = all('WORKDIR');
  const folder = join(scratchFolder(t), 'keelson');
  mkdirSync(folder);
  for (const [, name] of textOf('.dockerignore').matchAll(/^!(.*)$/gm)) {
    cpSync(pathOf(name), join(folder, name), { recursive: true });
  }
  const mounts = { '/opt/node': { folder: node, readOnly: true }, [workdir]: { folder } };
  const env = { PATH: '/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin' };
  for (const script of all('RUN')) {
    await run(confined({ etc: copyOfEtc(t), mounts, env, cwd: workdir }, ['sh', '-c', script]));
  }
  for (const [, name, value] of all('ENV').map((pair) => /^(\w+)=(.*)$/.exec(pair))) {
    env[name] = value.replace('$PATH', env.PATH);
  }
  mounts[workdir].readOnly = true;
  return { mounts, env, user: Number.parseInt(all('USER')[0]), command: JSON.parse(all('CMD')[0]) };
}
