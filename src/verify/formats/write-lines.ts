import { writeFile } from 'node:fs/promises';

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

export const writeLines = (path: string, lines: Iterable<string>): Promise<void> =>
  writeFile(path, inChunks(lines));
