/** The examples that use only generated stubs, each built as the gRPC guide tells its readers to. */
import { cp, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installOnce, packageRoot } from './installation.ts';
import { run, type Command } from './program.ts';

const protos = join(packageRoot, 'proto/keelson/v1');

async function contentsOf(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((each) => each.isFile())
    .map((each) => join(each.parentPath, each.name));
  return Promise.all(paths.sort().map((path) => readFile(path, 'utf8')));
}

/** A copy of the examples beside the protos, built again when either changes. */
async function build(
  language: string,
  steps: (folder: string) => Promise<unknown>,
): Promise<string> {
  const source = join(packageRoot, 'examples', language);
  const pins = [...(await contentsOf(source)), ...(await contentsOf(protos))];
  return installOnce(`${language}-examples`, pins, async (folder) => {
    await cp(source, folder, { recursive: true });
    await cp(protos, join(folder, 'proto/keelson/v1'), { recursive: true });
    await steps(folder);
  });
}

async function python(name: string, ...args: string[]): Promise<Command> {
  const requirements = join(packageRoot, 'examples/python/requirements.txt');
  const venv = await installOnce(
    'grpcio',
    [await readFile(requirements, 'utf8')],
    async (folder) => {
      await run({ program: 'python3', args: ['-m', 'venv', folder] });
      await run({
        program: join(folder, 'bin/python'),
        args: ['-m', 'pip', 'install', '-r', requirements],
      });
    },
  );
  const program = join(venv, 'bin/python');
  const built = await build('python', async (cwd) => {
    const files = (await readdir(protos)).map((file) => `proto/keelson/v1/${file}`);
    const protoc = ['-m', 'grpc_tools.protoc', '-Iproto', '--python_out=.', '--grpc_python_out=.'];
    await run({ program, args: [...protoc, ...files], cwd });
  });
  return { program, args: [join(built, `${name}.py`), ...args] };
}

async function go(name: string, ...args: string[]): Promise<Command> {
  const built = await build('go', async (cwd) => {
    await run({ program: join(packageRoot, 'node_modules/.bin/buf'), args: ['generate'], cwd });
    await run({
      program: 'go',
      args: ['build', '-buildvcs=false', '-trimpath', '-o', 'bin/', './...'],
      cwd,
    });
  });
  return { program: join(built, 'bin', name), args };
}

export const stubExamples = { Python: python, Go: go };
