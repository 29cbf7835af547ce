/** One node in the foreground, from launch to exit. */
import { once } from 'node:events';
import { resolve } from 'node:path';
import { KeelsonError, unwrap } from '../model/errors.ts';
import { parseNodeSettings } from '../model/settings.ts';
import { tuneHeapForBroker } from '../platform/node-heap.ts';
import { LogFiles } from '../platform/node-log-files.ts';
import { nodeLogger } from '../platform/node-logger.ts';
import { launchNode } from '../server/start-node.ts';
import type { OutputFlags } from './declare.ts';
import type { Configuration } from './node-configuration.ts';
import { print, remark } from './output.ts';

/** A connection attempt to a silent host cannot be cancelled, and must not delay the exit. */
const EXIT_GRACE_MS = 1000;

export async function runNode(
  { texts, ignored }: Configuration,
  flags: OutputFlags,
  interrupted: AbortSignal,
): Promise<void> {
  const settings = unwrap(parseNodeSettings(texts));
  const say = flags.json ? () => {} : remark;
  const files = new LogFiles(resolve(settings['log.dirs'], 'logs', 'keelson.log'));
  const logger = nodeLogger(settings['logger.level'], {
    write(line) {
      files.write(line);
      if (/^\{"level":"(warn|error)"/.test(line)) say(line.trimEnd());
    },
  });
  process.on('uncaughtExceptionMonitor', (error) => logger.error('node.crashed', { error }));

  if (ignored.length > 0) {
    logger.warn('settings.ignored', { settings: ignored, reason: 'They have no meaning here.' });
  }
  tuneHeapForBroker();
  const { node } = await launchNode(settings, logger);
  const { id, grpc, kafka, peer, http } = node;
  let cause: Error | undefined;
  try {
    files.open();
    say(`Node ${id} is joining its cluster. Its log is ${files.path}`);
    void node.ready.then(() => {
      const addresses = { id, pid: process.pid, grpc, kafka, http };
      print(
        flags,
        addresses,
        () =>
          `Node ${id} is ready: gRPC ${grpc}, Kafka ${kafka}, peers ${peer}, console http://${http}`,
      );
    });
    if (!interrupted.aborted) await Promise.race([once(interrupted, 'abort'), node.stopped]);
    if (interrupted.aborted) logger.info('node.signalled', { signal: interrupted.reason });
  } finally {
    await node.stop();
    cause = await node.stopped;
    setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
  }
  // The write that failed may be in doubt, but not that this command has.
  if (cause)
    throw cause instanceof KeelsonError ? new KeelsonError(cause.code, cause.message) : cause;
  say(`Node ${id} has stopped.`);
}
