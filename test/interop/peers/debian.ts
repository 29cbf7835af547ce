import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { installOnce } from './installation.ts';
import { run, type Command } from './program.ts';

/**
 * A program of the Debian package `NAME=VERSION`, unpacked with whichever of its libraries the
 * system lacks. That needs no root, and changes nothing.
 */
export async function debianProgram(
  pin: string,
  path: string,
  args: readonly string[],
): Promise<Command> {
  const root = await installOnce(pin.split('=')[0]!, [pin], async (folder) => {
    const apt = join(folder, 'apt');
    await mkdir(join(apt, 'partial'), { recursive: true });
    const places = ['Dir::State::Lists', 'Dir::Cache', 'Dir::Cache::Archives'];
    const options = [...places.map((place) => `${place}=${apt}`), 'Debug::NoLocking=1'];
    const aptGet = (...words: string[]) =>
      run({ program: 'apt-get', args: [...options.flatMap((each) => ['-o', each]), ...words] });
    await aptGet('update');
    await aptGet(
      'install',
      '--yes',
      '--download-only',
      '--reinstall',
      '--no-install-recommends',
      pin,
    );
    for (const name of (await readdir(apt)).filter((each) => each.endsWith('.deb'))) {
      await run({ program: 'dpkg-deb', args: ['--extract', join(apt, name), folder] });
    }
    await rm(apt, { recursive: true });
  });
  const libraries = (await readdir(join(root, 'usr/lib')).catch(() => [])).map((name) =>
    join(root, 'usr/lib', name),
  );
  return { program: join(root, path), args, env: { LD_LIBRARY_PATH: libraries.join(':') } };
}
