/** The flags that the commands which change a cluster's shape have in common. */
import { InvalidArgumentError, type Command } from 'commander';
import type { Client } from '../../client/index.ts';
import { withClient, type ClientFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import { ClusterFolder } from '../local-cluster/cluster-folder.ts';

export interface ClusterFlags extends ClientFlags {
  readonly dir?: string;
}

export interface MoveFlags extends ClusterFlags {
  readonly partition?: number;
  readonly dryRun?: boolean;
  readonly throttle?: number;
  readonly wait?: boolean;
}

export const nodeList = (text: string): number[] =>
  text.split(',').map((item) => wholeNumber(0)(item.trim()));

/** `default` is 0. */
export function byteRate(text: string): number {
  if (text === 'default') return 0;
  const [, count, prefix, binary] =
    /^(\d+(?:\.\d+)?) ?(?:([kKMG])(i)?)?B?(?:\/s)?$/.exec(text) ?? [];
  const power = prefix ? 'KMG'.indexOf(prefix.toUpperCase()) + 1 : 0;
  const rate = Math.round(Number(count) * (binary ? 1024 : 1000) ** power);
  if (rate > 0 && Number.isSafeInteger(rate)) return rate;
  throw new InvalidArgumentError('It must be bytes a second, such as 50MB or 1GiB, or "default".');
}

/** With `--dir` on a secure cluster, a command that names no other identity acts as its admin. */
export async function applyFolder(command: Command): Promise<void> {
  const { dir, user, tlsCert, tlsCa } = command.opts<Partial<Record<string, string>>>();
  if (dir === undefined) return;
  // Commander's own check of conflicts would refuse KEELSON_BOOTSTRAP too.
  if (command.getOptionValueSource('bootstrap') === 'cli') {
    command.error('error: Give --dir or --bootstrap, not both.');
  }
  const { security } = ClusterFolder.open(dir);
  if (!security) return;
  command.setOptionValue('tlsCa', tlsCa || security.caFile);
  if (user || tlsCert) return;
  command.setOptionValue('user', (await security.admin()).user);
  command.setOptionValue('passwordFile', security.passwordFile);
}

export const bootstrapOf = ({ dir, bootstrap }: ClusterFlags): string =>
  dir === undefined
    ? bootstrap
    : ClusterFolder.open(dir)
        .members.map(({ grpc }) => grpc)
        .join();

export const withCluster = <Value>(flags: ClusterFlags, work: (client: Client) => Promise<Value>) =>
  withClient({ ...flags, bootstrap: bootstrapOf(flags) }, work);
