/** Preloaded into a node. A message starts a CPU profile, and one that names a file ends it. */
import { writeFile } from 'node:fs/promises';
import { Session } from 'node:inspector/promises';

const session = new Session();
session.connect();

async function obey({ file }: { file?: string }): Promise<void> {
  if (file === undefined) {
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
  } else {
    const { profile } = await session.post('Profiler.stop');
    await session.post('Profiler.disable');
    await writeFile(file, JSON.stringify(profile));
  }
  process.send!('done');
}

process.on('message', (message: { file?: string }) => void obey(message));
process.channel!.unref();
