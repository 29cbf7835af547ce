import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeHistory } from '../formats/write-history.ts';
import { renderReport } from './page.ts';
import type { RunResult } from './run-result.ts';

/** Writes `history.jsonl` and `report.html`, and gives their paths. */
export async function writeRun(folder: string, result: RunResult) {
  const paths = { history: join(folder, 'history.jsonl'), report: join(folder, 'report.html') };
  await mkdir(folder, { recursive: true });
  await writeHistory(paths.history, result);
  await writeFile(paths.report, renderReport(result));
  return paths;
}
