import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** An empty folder that is removed when the test ends. */
export function scratchFolder(t) {
  const dir = mkdtempSync(join(tmpdir(), 'keelson-test-'));
  t.teardown(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}
