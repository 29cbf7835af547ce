import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { connectionOf } from '../../src/cli/connection.ts';
import { shellWith } from '../support/in-process.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

/** A config folder with the profiles `east`, which is in use, and `west`. */
async function setUp(t) {
  const home = join(scratchFolder(t), 'my cönfig');
  mkdirSync(home);
  const save = (name, text) => (writeFileSync(join(home, name), text), join(home, name));
  const shell = shellWith({ XDG_CONFIG_HOME: home });
  await shell.keelsonJson('profile set east -b east.test:1 --user ann --password-file', [
    save('ann', 'a\n'),
  ]);
  await shell.keelsonJson('profile set west -b west.test:1');
  await shell.keelsonJson('profile use east');
  const reached = async (flags, variables = {}, side = '') => {
    const before = process.env;
    process.env = { XDG_CONFIG_HOME: home, ...variables };
    const { bootstrap, security } = await connectionOf(flags, side).finally(
      () => (process.env = before),
    );
    return [bootstrap, security.user, security.password].filter(Boolean).join(' ');
  };
  return { ...shell, home, save, reached };
}

test.serial('profiles are saved privately, changed, listed and deleted', async (t) => {
  const { keelson, keelsonJson, home, reached } = await setUp(t);
  const { file, values } = await keelsonJson(
    'profile set east --tls --unset user --unset password-file',
  );
  t.deepEqual(values, { bootstrap: 'east.test:1', tls: 'true' });
  for (const path of [file, join(home, 'keelson')]) t.is(statSync(path).mode & 0o77, 0);
  t.regex(String((await keelson('profile list')).stdout), /^east +yes +east.test:1 +-\nwest +no /m);
  t.regex((await keelson('profile use eats')).stderr, /Did you mean "east"/);
  t.like(await keelson('profile set ../up -b a.test:1'), { status: 2 });
  t.like(await keelson('profile set nowhere --user ann'), { status: 2 });
  await keelsonJson('profile delete east');
  t.is(await reached({}), '127.0.0.1:7090');
});

test.serial(
  'a flag comes before a variable, and a variable before the profile in use',
  async (t) => {
    const { reached } = await setUp(t);
    t.is(await reached({}), 'east.test:1 ann a');
    t.is(await reached({}, { KEELSON_PASSWORD: 'b' }), 'east.test:1 ann b');
    t.is(await reached({}, { KEELSON_PROFILE: 'west' }), 'west.test:1');
    t.is(
      await reached({ bootstrap: 'flag.test:1' }, { KEELSON_BOOTSTRAP: 'env.test:1' }),
      'flag.test:1',
    );
    t.is(await reached({ profile: 'east', bootstrap: 'flag.test:1' }), 'flag.test:1 ann a');
    t.is(await reached({ toProfile: 'west' }, {}, 'to-'), 'west.test:1');
    await t.throwsAsync(reached({}, {}, 'to-'), { message: 'Give --to or --to-profile.' });
  },
);

test.serial('a password goes to no other cluster or user than its own', async (t) => {
  const { reached, save } = await setUp(t);
  const bob = { KEELSON_BOOTSTRAP: 'env.test:1', KEELSON_USER: 'bob', KEELSON_PASSWORD: 'b' };
  t.is(await reached({}, { KEELSON_BOOTSTRAP: 'env.test:1' }), 'env.test:1');
  t.is(await reached({ profile: 'west' }, bob), 'west.test:1');
  t.is(await reached({ profile: 'east' }, bob), 'east.test:1 ann a');
  await t.throwsAsync(reached({ user: 'bob' }), { message: /Give both --user and a password/ });
  await t.throwsAsync(reached({}, { ...bob, KEELSON_PASSWORD_FILE: save('other', 'c') }), {
    message: /not both/,
  });
});

test.serial(
  'a profile is read as an editor saves it, and a stray line is not quoted',
  async (t) => {
    const { reached, save } = await setUp(t);
    save('keelson/profiles/пароль 1', '\uFEFFsecret\r\n');
    save(
      'keelson/profiles/東京.properties',
      '\uFEFF# Ours\r\n\r\n bootstrap = a.test:1 \r\nuser: zoë\t\r\npassword-file=пароль 1',
    );
    save('keelson/current-profile', '\uFEFF東京\r\n');
    t.is(await reached({}), 'a.test:1 zoë secret');
    save('keelson/profiles/東京.properties', 'bootstrap=a.test:1\nhunter2\n');
    const { message } = await t.throwsAsync(reached({}), { message: /line 2: This is no key/ });
    t.notRegex(message, /hunter2/);
  },
);
