import { writeFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Recording } from './history-builder.ts';
import { toJepsenLines } from './jepsen-export.ts';
import { toJsonLines } from './json-lines.ts';

const CHUNK_CHARACTERS = 1 << 18;

/** A long history does not fit in one string, and a write for each line is slow. */
function* inChunks(lines: Iterable<string>): Iterable<string> {
  let chunk = '';
  for (const line of lines) {
    chunk += `${line}\n`;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}

/** As Jepsen's EDN if the path ends in `.edn`, and otherwise as JSON lines. */
export function writeHistory(path: string, recording: Recording): Promise<void> {
  const toLines = extname(path).toLowerCase() === '.edn' ? toJepsenLines : toJsonLines;
  return writeFile(path, inChunks(toLines(recording)));
}
