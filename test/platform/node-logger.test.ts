import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { LogFiles } from '../../src/platform/node-log-files.ts';
import { nodeLogger } from '../../src/platform/node-logger.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

test('an event is one line of JSON, whatever its fields hold', (t) => {
  const lines = [];
  const logger = nodeLogger('info', { write: (line) => lines.push(line) });
  logger.debug('too.quiet');
  logger.warn('topic.refused', { name: 'a\n{"level":"error"}', error: new Error('why') });
  t.is(lines.join('').split('\n').length, 2);
  t.like(JSON.parse(lines[0]), {
    level: 'warn',
    event: 'topic.refused',
    name: 'a\n{"level":"error"}',
    error: { message: 'why' },
  });
});

test('nothing touches the disk before the files are opened, and nothing is lost', (t) => {
  const files = new LogFiles(join(scratchFolder(t), 'logs', 'node.log'));
  files.write('early\n');
  t.false(existsSync(join(files.path, '..')));
  files.open();
  files.write('late\n');
  t.is(readFileSync(files.path, 'utf8'), 'early\nlate\n');
});

test('files rotate by size across restarts, and the oldest is dropped', (t) => {
  const dir = scratchFolder(t);
  for (let line = 1; line <= 7; line++) {
    const files = new LogFiles(join(dir, 'log'), 4, 3);
    files.open();
    files.write(`${line}\n`);
  }
  const contents = readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), 'utf8')]);
  t.deepEqual(Object.fromEntries(contents), { log: '7\n', 'log.1': '5\n6\n', 'log.2': '3\n4\n' });
});

test('a line that cannot be written does not throw', (t) => {
  const dir = scratchFolder(t);
  const files = new LogFiles(join(dir, 'log'));
  files.open();
  rmSync(dir, { recursive: true });
  t.notThrows(() => files.write('lost\n'));
});
