/** What may come next on a command line, going by the tree of commands and the cluster's names. */
import type { Argument, Command, Option } from 'commander';
import { namesOf } from '../cluster-names.ts';
import { connectionKeys } from '../connection-flags.ts';
import { withAdmin } from '../with-client.ts';

export type Offer = readonly [word: string, meaning?: string];

/** Someone is waiting with a finger on the Tab key. */
const TIMEOUT_MS = 1500;

/** The last of `words` is the one being typed, and may be empty. */
export async function offersFor(program: Command, words: readonly string[]): Promise<Offer[]> {
  const { command, flags, awaited, operandCount } = follow(program, words.slice(0, -1));
  const typed = words.at(-1) ?? '';
  const help = command.createHelp();

  async function all(): Promise<Offer[]> {
    if (awaited) return valuesFor(awaited, command, flags);
    const [joined, name = ''] = /^(--[^=]+)=/.exec(typed) ?? [];
    if (joined) {
      const option = findOption(command, name);
      const values = option ? await valuesFor(option, command, flags) : [];
      return values.map(([word, meaning]) => [joined + word, meaning]);
    }
    if (typed.startsWith('-')) {
      return help.visibleOptions(command).map(({ long, description }) => [long!, description]);
    }
    if (command.commands.length > 0) {
      return help.visibleCommands(command).map((child) => [child.name(), child.description()]);
    }
    const last = command.registeredArguments.at(-1);
    const argument = command.registeredArguments[operandCount] ?? (last?.variadic && last);
    return argument ? valuesFor(argument, command, flags) : [];
  }
  // Names are other users' text, which must not break a line or reach the terminal as a control.
  return (await all()).filter(([word]) => word.startsWith(typed) && !/\p{Cc}/u.test(word));
}

const findOption = ({ options }: Command, word: string) =>
  options.find(({ long, short }) => word === long || word === short);

/** Commander's own parse would refuse a line that is not finished. */
function follow(program: Command, words: readonly string[]) {
  let [command, operandCount] = [program, 0];
  let awaited: Option | undefined;
  const flags: Record<string, string | true> = {};
  for (const word of words) {
    const [, name = word, value] = /^(--[^=]+)=(.*)$/s.exec(word) ?? [];
    const option = findOption(command, name);
    const child = command.commands.find((one) => one.name() === word);
    if (awaited) flags[awaited.attributeName()] = word;
    else if (option) flags[option.attributeName()] = value ?? true;
    else if (child) command = child;
    else if (!word.startsWith('-')) operandCount++;
    awaited = !awaited && option?.required && value === undefined ? option : undefined;
  }
  return { command, flags, awaited, operandCount };
}

const plain = (words: readonly string[]): Offer[] => words.map((word) => [word]);

async function valuesFor(
  slot: Option | Argument,
  command: Command,
  flags: object,
): Promise<Offer[]> {
  if (slot.argChoices) return plain(slot.argChoices);
  const kind = 'flags' in slot ? (/<(.*)>/.exec(slot.flags)?.[1] ?? '') : slot.name();
  if (kind.includes('|')) return plain(kind.split('|'));
  if (kind === 'format') return plain(['value', 'json']);
  if (kind === 'position') return plain(['start', 'end']);
  if (kind === 'profile') return plain(await (await import('../profiles.ts')).profileNames());
  if (Object.hasOwn(namesOf, kind)) {
    const list = namesOf[kind as keyof typeof namesOf];
    return plain(
      await withAdmin({ ...flags, timeout: TIMEOUT_MS }, (admin) => list(admin, {})).catch(
        () => [],
      ),
    );
  }
  const name = slot.name();
  if (name === 'unset' && command.parent?.name() === 'profile') return plain(connectionKeys);
  if (!['set', 'config', 'unset'].includes(name)) return [];
  const { nodeSettingTable, topicSettingTable } = await import('../../model/settings.ts');
  return Object.entries(name === 'set' ? nodeSettingTable : topicSettingTable).map(
    ([key, { meaning }]) => [name === 'unset' ? key : `${key}=`, meaning],
  );
}
