import { join } from 'node:path';
import test from 'ava';
import { LogFiles, MAX_LOG_FILES } from '../../../src/platform/node-log-files.ts';
import { nodeLogger } from '../../../src/platform/node-logger.ts';
import { findShortfall } from '../../../src/verify/real/conduct.ts';
import { judgeLogs } from '../../../src/verify/real/node-logs.ts';
import { append, history, read } from '../../support/histories.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

/** The kinds of anomaly in the logs of two nodes, of which the first was damaged. */
async function kindsIn(t, write, maxFileBytes?) {
  const out = scratchFolder(t);
  const nodes = [1, 2].map((id) => ({ id, dataDir: join(out, String(id)), failures: [] }));
  const loggers = nodes.map(({ dataDir }) => {
    const files = new LogFiles(join(dataDir, 'logs', 'keelson.log'), maxFileBytes);
    files.open();
    return nodeLogger('debug', files);
  });
  write(...loggers);
  const { anomalies } = await judgeLogs(nodes, out, { rarePaths: [] }, new Set([1]));
  return anomalies.map(({ kind }) => kind);
}

test('two real nodes that win one epoch are found', async (t) => {
  const elect = (epoch) => (one, two) => {
    one.info('quorum.elected', { epoch: 1 });
    two.info('quorum.elected', { epoch });
  };
  t.deepEqual(await kindsIn(t, elect(1)), ['two-leaders']);
  t.deepEqual(await kindsIn(t, elect(2)), []);
});

test('only a node that was harmed may report damage', async (t) => {
  t.deepEqual(await kindsIn(t, (one) => one.error('segment.damaged')), []);
  t.deepEqual(await kindsIn(t, (_, two) => two.error('segment.damaged')), ['node-failure']);
});

test('a log that has lost its oldest lines leaves the verdict open', async (t) => {
  const flood = (one) => {
    one.error('node.failed');
    for (let line = 0; line < MAX_LOG_FILES; line++) one.debug('noise');
  };
  t.deepEqual(await kindsIn(t, flood, 1), ['undecided']);
});

test('work counts only under faults, and each fault that was asked for must strike', (t) => {
  const workload = { name: 'storage', quota: { acknowledged: 0, byType: {} } };
  const subject = { workload, faults: new Map([['kill'], ['wipe']]) };
  const operations = history(append('a', 0), read('a'), { type: 'call', method: 'close' });
  const shortfall = (startMs, asked?) =>
    findShortfall(subject, { operations, acknowledged: 2 }, [{ name: 'kill', startMs }], asked);
  t.is(shortfall(-1), undefined);
  t.regex(shortfall(15), /no successful write/);
  t.regex(shortfall(-1, ['kill', 'wipe']), /wipe never found anything/);
});
