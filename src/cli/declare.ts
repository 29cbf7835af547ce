/** The flags and help that commands have in common. */
import { Option, type Command } from 'commander';
import type { Acks } from '../client/index.ts';
import type { Compression } from '../model/records.ts';
import { addAddressFlags, addSecurityFlags, profileFlag } from './connection-flags.ts';
import { acks, durationMs, readPosition, wholeNumber } from './flag-values.ts';
import { examples } from './output.ts';

export interface OutputFlags {
  readonly json?: boolean;
}

export interface ClientFlags extends OutputFlags {
  readonly dir?: string;
  readonly timeout: number;
}

export interface WriteFlags extends ClientFlags {
  readonly partition?: number;
  readonly acks: Acks;
  readonly compression: Compression;
}

export function command(parent: Command, usage: string, summary: string, lines: string[]): Command {
  return parent
    .command(usage)
    .description(summary)
    .option('--json', 'print JSON')
    .addHelpText('after', examples(...lines));
}

export function clientCommand(...declaration: Parameters<typeof command>): Command {
  const declared = addAddressFlags(command(...declaration))
    .addOption(profileFlag().helpGroup('Connection:'))
    .addOption(timeoutFlag().helpGroup('Connection:'));
  return addSecurityFlags(declared);
}

export const timeoutFlag = (): Option =>
  new Option('--timeout <duration>', 'how long an operation may take, retries included')
    .argParser(durationMs)
    .default(30_000, '30s');

export function writeCommand(...declaration: Parameters<typeof command>): Command {
  return clientCommand(...declaration)
    .option('-p, --partition <n>', 'write to this partition only', wholeNumber(0))
    .option('--acks <all|1|0>', 'wait for every in-sync disk, the leader’s, or none', acks, 'all')
    .addOption(
      new Option('-z, --compression <codec>', 'compress each batch')
        .choices(['none', 'gzip', 'snappy', 'lz4', 'zstd'] satisfies Compression[])
        .default('none'),
    );
}

export function readCommand(...declaration: Parameters<typeof command>): Command {
  return clientCommand(...declaration)
    .option('-p, --partition <n>', 'read this partition only', wholeNumber(0))
    .option(
      '-o, --from <position>',
      'start, end, an offset, -N for the last N, an ISO 8601 time, or an age such as 15m',
      readPosition,
      'start',
    );
}
