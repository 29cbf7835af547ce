/** The working tree as users get it, and the ways in which they install it. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { installFromConda } from '../interop/peers/conda.ts';
import { packageRoot } from '../interop/peers/installation.ts';
import { run } from '../interop/peers/program.ts';

const scratch = mkdtempSync(join(tmpdir(), 'keelson-install-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

const newFolder = (name) => mkdtempSync(join(scratch, `${name} `));

/** Does its work once for each list of arguments. */
function shared(make) {
  const made = new Map();
  return (...args) => {
    const key = args.join();
    if (!made.has(key)) made.set(key, make(...args));
    return made.get(key);
  };
}

/** Someone with only this Node and its npm, no compiler, and nothing of this checkout on the path. */
export async function userOf(version?) {
  const bin = version
    ? join(await installFromConda(`nodejs=${version}`), 'bin')
    : dirname(process.execPath);
  const path = process.env.PATH.split(delimiter).filter((each) => !each.includes('node_modules'));
  const env = {
    PATH: [bin, ...path].join(delimiter),
    CC: 'false',
    CXX: 'false',
    XDG_CONFIG_HOME: newFolder('config'),
    npm_config_prefix: newFolder('prefix'),
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
  };
  return (cwd, program, ...args) => ({ program, args, cwd, env });
}

/** A repository with what a commit of the working tree would hold. */
const repository = shared(async () => {
  const folder = mkdtempSync(join(scratch, 'origin-'));
  const env = { GIT_DIR: join(folder, '.git'), GIT_WORK_TREE: packageRoot };
  const git = (line) => run({ program: 'git', args: line.split(' '), cwd: packageRoot, env });
  await git('init');
  await git('add --all');
  await git('-c user.name=test -c user.email= commit --no-gpg-sign --no-verify -m Test');
  return folder;
});

/** What `npm pack` makes of a fresh clone, into which the output of a deleted source has strayed. */
export const packed = shared(async () => {
  const clone = newFolder('clone');
  const command = await userOf();
  await run(command(clone, 'git', 'clone', await repository(), '.'));
  mkdirSync(join(clone, 'dist/src'), { recursive: true });
  writeFileSync(join(clone, 'dist/src/deleted.js'), '');
  const [{ filename, files }] = JSON.parse(await run(command(clone, 'npm', 'pack', '--json')));
  return { clone, tarball: join(clone, filename), files: files.map(({ path }) => path) };
});

export const sources = {
  'a tarball': async () => (await packed()).tarball,
  git: async () => `git+${pathToFileURL(await repository()).href}`,
};

/** Each installs a source, and gives a folder to work in and the path of the command. */
export const places = {
  async 'into a project'(command, ...packages) {
    const cwd = newFolder('project');
    writeFileSync(join(cwd, 'package.json'), '{}');
    await run(command(cwd, 'npm', 'install', ...packages));
    return { cwd, bin: join(cwd, 'node_modules/.bin/keelson') };
  },
  async globally(command, source) {
    const [cwd, prefix] = [newFolder('work'), newFolder('global')];
    const flags = source.startsWith('git+') ? ['--install-links'] : [];
    await run(command(cwd, 'npm', 'install', '--global', '--prefix', prefix, ...flags, source));
    return { cwd, bin: join(prefix, 'bin/keelson') };
  },
};

export const installed = shared(async (version, source, place) => {
  const command = await userOf(version);
  return { command, ...(await places[place](command, await sources[source]())) };
});
