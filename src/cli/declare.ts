/** The flags and help that commands have in common. */
import { Option, type Command } from 'commander';
import { BootstrapError } from '../client/bootstrap-error.ts';
import type { Acks, Client } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import type { Compression } from '../model/records.ts';
import { addSecurityFlags, securityFromFlags } from './connection-flags.ts';
import { acks, addresses, durationMs, position, wholeNumber } from './flag-values.ts';

export interface OutputFlags {
  readonly json?: boolean;
}

export interface ClientFlags extends OutputFlags {
  readonly bootstrap: string;
  readonly timeout: number;
}

export interface WriteFlags extends ClientFlags {
  readonly partition?: number;
  readonly acks: Acks;
  readonly compression: Compression;
}

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

export function command(parent: Command, usage: string, summary: string, lines: string[]): Command {
  return parent
    .command(usage)
    .description(summary)
    .option('--json', 'print JSON')
    .addHelpText('after', examples(...lines));
}

export function clientCommand(...declaration: Parameters<typeof command>): Command {
  return addSecurityFlags(command(...declaration))
    .addOption(
      new Option('--bootstrap <host:port>', 'the gRPC address of any node, or several with commas')
        .argParser(addresses)
        .env('KEELSON_BOOTSTRAP')
        .default('127.0.0.1:7090'),
    )
    .addOption(
      new Option('--timeout <duration>', 'how long an operation may take, retries included')
        .argParser(durationMs)
        .default(30_000, '30s'),
    );
}

export function writeCommand(...declaration: Parameters<typeof command>): Command {
  return clientCommand(...declaration)
    .option('--partition <n>', 'write to this partition only', wholeNumber(0))
    .option('--acks <all|1|0>', 'wait for every in-sync disk, the leader’s, or none', acks, 'all')
    .addOption(
      new Option('--compression <codec>', 'compress each batch')
        .choices(['none', 'gzip', 'snappy', 'lz4', 'zstd'] satisfies Compression[])
        .default('none'),
    );
}

export function readCommand(...declaration: Parameters<typeof command>): Command {
  return clientCommand(...declaration)
    .option('--partition <n>', 'read this partition only', wholeNumber(0))
    .option(
      '--from <position>',
      'start, end, an offset, an ISO 8601 time, or an age such as 15m',
      position,
      'start',
    );
}

/** `side` is as for `addSecurityFlags`. */
export async function withClient<Value>(
  flags: ClientFlags,
  work: (client: Client) => Promise<Value>,
  side = '',
): Promise<Value> {
  const { Client } = await import('../client/index.ts');
  const client = new Client({
    bootstrap: flags.bootstrap,
    timeoutMs: flags.timeout,
    ...(await securityFromFlags(flags, side)),
  });
  try {
    return await work(client);
  } catch (error) {
    if (!(error instanceof BootstrapError)) throw error;
    throw new KeelsonError(
      error.code,
      `${error.message} Give --bootstrap the gRPC address of any node that runs. ` +
        'For a local cluster, "keelson cluster status" lists them, and "keelson cluster up" restarts dead nodes.',
    );
  } finally {
    await client.close();
  }
}
