import type { Command } from 'commander';
import { scripts } from '../completion/scripts.ts';
import { command, type OutputFlags } from '../declare.ts';
import { print } from '../output.ts';

const installations = {
  bash: `echo 'eval "$(keelson completion bash)"' >> ~/.bashrc`,
  zsh: `echo 'eval "$(keelson completion zsh)"' >> ~/.zshrc`,
  fish: 'keelson completion fish > ~/.config/fish/completions/keelson.fish',
} satisfies Record<keyof typeof scripts, string>;

/** `build` makes the tree of commands, with those that are wanted in full. */
export function addCompletionCommands(
  program: Command,
  summary: string,
  build: (isWanted: (name: string) => boolean) => Promise<Command>,
): void {
  const completion = program.command('completion').description(summary);

  for (const [shell, script] of Object.entries(scripts)) {
    command(completion, shell, `Print the script for ${shell}.`, [
      installations[shell as keyof typeof scripts],
    ]).action((flags: OutputFlags) => print(flags, { script }, () => script));
  }

  completion.command('offer [words...]', { hidden: true }).action(async (words: string[]) => {
    const { offersFor } = await import('../completion/offers.ts');
    const offers = await offersFor(await build((name) => name === words[0]), words);
    process.stdout.write(offers.map(([word, meaning = '']) => `${word}\t${meaning}\n`).join(''));
  });
}
