import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { readProperties } from '../../src/cli/properties-file.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

function read(t, content) {
  const path = join(scratchFolder(t), 'server.properties');
  writeFileSync(path, content);
  return readProperties(path);
}

for (const [how, content] of Object.entries({
  plainly: 'node.id=2\nlog.dirs=/données\n',
  'on Windows': '\uFEFFnode.id=2\r\n\r\nlog.dirs=/données',
  'with other separators': '  node.id : 2\n\tlog.dirs /données\n',
  'with a continued line and a repeat': 'node.id=1\nlog.dirs=/don\\\n   n\\u00e9es\nnode.id=2\n',
  'with a Latin-1 comment': Buffer.concat([
    Buffer.from('# é\n! note\n', 'latin1'),
    Buffer.from('node.id=2\nlog.dirs=/données\n'),
  ]),
})) {
  test(`a file saved ${how} is read`, async (t) => {
    t.deepEqual(await read(t, content), { 'node.id': '2', 'log.dirs': '/données' });
  });
}

for (const [what, content, message] of [
  ['an unknown setting', '#\r\nnode.id=1\r\nnode.idd=2', /line 3: Unknown node setting "node.idd"/],
  ['a bad value', 'node.id=one', /line 1: node.id must be a whole number/],
  ['a comment after a value', 'log.dirs=/data # fast', /line 1: A comment needs a line/],
  ['a quoted value', 'log.dirs="/my data"', /line 1: .* without quotes/],
  ['UTF-16', Buffer.from('\uFEFFnode.id=1', 'utf16le'), /not UTF-8/],
  ['a Latin-1 path', Buffer.from('log.dirs=/données', 'latin1'), /not UTF-8/],
]) {
  test(`${String(what)} is refused by line`, async (t) => {
    await t.throwsAsync(read(t, content), { code: 'INVALID_CONFIG', message });
  });
}
