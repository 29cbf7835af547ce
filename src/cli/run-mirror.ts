import { setMaxListeners } from 'node:events';
import { Mirror } from '../mirror/mirror.ts';
import { KeelsonError, unwrap } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { compilePattern } from '../model/pattern.ts';
import { nodeClock as clock } from '../platform/node-clock.ts';
import type { OutputFlags } from './declare.ts';
import { counted, megabytes, print, remark } from './output.ts';
import { withProgress } from './progress.ts';
import { withClient } from './with-client.ts';

export interface MirrorFlags extends OutputFlags {
  readonly from?: string;
  readonly to?: string;
  readonly topics: string;
  readonly groups: string;
  readonly prefix: string;
  readonly replicas?: number;
  readonly refresh?: number;
  readonly timeout: number;
  readonly exitAtEnd?: boolean;
  readonly restore?: boolean;
}

export async function runMirror(flags: MirrorFlags, signal: AbortSignal): Promise<void> {
  const { prefix, replicas, refresh: refreshMs = 2000, exitAtEnd = false } = flags;
  // Every call in flight listens to it, which Node would take for a leak.
  setMaxListeners(0, signal);
  const topics = unwrap(compilePattern(flags.topics));
  const groups = unwrap(compilePattern(flags.groups));
  const options = { topics, groups, prefix, replicas, exitAtEnd, refreshMs, clock, signal, remark };
  const side = <Value>(name: 'from' | 'to', work: Parameters<typeof withClient<Value>>[1]) =>
    withClient({ ...flags, [`${name}Bootstrap`]: flags[name] }, work, { side: `${name}-` });

  await side('from', async (source) => {
    await source.describeCluster();
    await side('to', async (target) => {
      const mirror = new Mirror({ ...options, source, target, mayReturn: flags.restore ?? false });
      const describe = () => {
        const { records, bytes } = mirror.progress;
        return `Copied ${counted(records, 'record')} (${megabytes(bytes)}) of ${counted(mirror.topics.length, 'topic')}`;
      };
      await withProgress(describe, mirror.run());
      const synced = [...mirror.syncedGroups].sort();
      const summary = { ...mirror.progress, topics: mirror.topics, groups: synced };
      print(
        flags,
        summary,
        () => `${describe()}, and the offsets of ${counted(synced.length, 'group')}.`,
      );
      if (exitAtEnd) checkComplete(mirror, flags, signal);
      if (flags.restore) await mirror.release();
    });
  });
}

function checkComplete(
  { problems, topics }: Mirror,
  flags: MirrorFlags,
  signal: AbortSignal,
): void {
  if (signal.aborted) throw new KeelsonError('CANCELLED', 'The mirror was stopped before the end.');
  if (problems.size > 0) {
    const message = `The copy is incomplete: ${counted(problems.size, 'problem')}, shown above.`;
    throw new KeelsonError('CANCELLED', message);
  }
  if (topics.length === 0) {
    const message = `The source has no topic to mirror whose whole name matches ${quote(flags.topics)}.`;
    throw new KeelsonError('UNKNOWN_TOPIC', message);
  }
}
