import { createReadStream, existsSync } from 'node:fs';
import { appendFile, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

export interface LogLine {
  readonly level: string;
  readonly event: string;
  readonly text: string;
}

/** Joins a node's log files, oldest first, into one. */
export async function keepLog(dataDir: string, path: string): Promise<void> {
  const folder = join(dataDir, 'logs');
  const names = existsSync(folder) ? await readdir(folder) : [];
  await writeFile(path, '');
  for (const name of names.toSorted().toReversed()) {
    await appendFile(path, await readFile(join(folder, name)));
  }
}

export async function* linesOf(path: string): AsyncIterable<LogLine> {
  for await (const text of createInterface({ input: createReadStream(path) })) {
    const [, level, event] = /^\{"level":"(\w+)".*"event":"([^"]+)"\}$/.exec(text) ?? [];
    if (level && event) yield { level, event, text };
  }
}
