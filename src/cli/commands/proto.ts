import { cp, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import { command, type OutputFlags } from '../declare.ts';
import { print } from '../output.ts';

const PUBLIC_FOLDER = 'keelson/v1';

export function addProtoCommands(program: Command, summary: string): void {
  const proto = program.command('proto').description(summary);

  command(proto, 'export <dir>', 'Write the .proto files from which stubs are generated.', [
    'keelson proto export ./proto',
    'python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. proto/keelson/v1/*.proto',
  ]).action(async (dir: string, flags: OutputFlags) => {
    const source = new URL(`proto/${PUBLIC_FOLDER}`, import.meta.resolve('keelson/package.json'));
    await cp(source, join(dir, PUBLIC_FOLDER), { recursive: true });
    const files = (await readdir(source)).map((name) => join(dir, PUBLIC_FOLDER, name));
    print(flags, { files }, () => files.join('\n'));
  });
}
