import type { Command } from 'commander';
import type { SettingTexts } from '../../model/settings.ts';
import { command, type OutputFlags } from '../declare.ts';
import { settings } from '../flag-values.ts';
import { interruption } from '../interruption.ts';

export function addStartCommand(program: Command, summary: string): void {
  command(program, 'start [server.properties]', summary, [
    'keelson start',
    'keelson start server.properties --set node.id=2',
    'keelson start --set log.dirs=/var/lib/keelson --set listeners=GRPC://127.0.0.1:8090',
  ])
    .option(
      '--set <key=value>',
      'a node setting, over the file’s and KEELSON_* variables; may be repeated',
      settings,
    )
    .action(async (file: string | undefined, flags: OutputFlags & { set?: SettingTexts }) => {
      const interrupted = interruption();
      const { gatherConfiguration } = await import('../node-configuration.ts');
      const given = await gatherConfiguration({ file, environment: process.env, set: flags.set });
      const { runNode } = await import('../run-node.ts');
      await runNode(given, flags, interrupted);
    });
}
