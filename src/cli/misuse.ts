/** What to say of a command line that does not parse. */
import type { Command, CommanderError } from 'commander';
import { exitStatuses, mistake, reportFailure } from './failure.ts';
import { remark } from './output.ts';

/** The words of rpk, kcat and Kafka's scripts, each with those that may do its job here. */
// oxfmt-ignore
const habits: readonly (readonly [theirs: string, ours: string])[] = [
  ['create add', 'create set'],
  ['remove rm del', 'delete'],
  ['ls', 'list'],
  ['info metadata show print get status current', 'describe'],
  ['alter alter-config add-partitions update edit', 'alter set'],
  ['trim-prefix delete-records', 'trim'],
  ['reset reset-offsets', 'seek'],
  ['transaction transactions', 'txn'],
  ['start', 'up'],
  ['stop', 'down'],
  ['--brokers --broker --broker-list --bootstrap-server', '--bootstrap'],
  ['--offset --from-beginning', '--from'],
  ['--num --count --max-messages -c', '--records'],
  ['--replication-factor', '--replicas'],
  ['--topic-config --add-config --set -X', '--config --set'],
  ['-G', '--group'],
  ['-J --output --format', '--json'],
  ['--read-committed --isolation-level', '--isolation'],
];

const pathOf = (command: Command): string =>
  command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();

function adviceOn(word: string, command: Command): string | undefined {
  const known = [
    ...command.commands.map((child) => child.name()),
    ...command.options.map(({ long }) => long),
  ];
  const meant = habits
    .flatMap(([theirs, ours]) => (theirs.split(' ').includes(word) ? ours.split(' ') : []))
    .find((ours) => known.includes(ours));
  if (meant) return `Did you mean ${meant}?`;
  if (word.startsWith('-') && command.commands.length > 0) return 'Flags go after the command.';
  if (/^(-t|--topic)$/.test(word)) return 'Give the topic with no flag.';
  const isElsewhere = command.parent?.commands.some((sibling) => sibling.name() === word);
  return isElsewhere ? `Did you mean "${pathOf(command.parent!)} ${word}"?` : undefined;
}

export function reportMisuse(error: CommanderError, command: Command, json: boolean): void {
  // A noun with no verb, whose help has been printed.
  if (error.code === 'commander.help') return void (process.exitCode = exitStatuses.mistake);
  const [, cause = '', guess] = /^(?:error: )?(.*?)(?:\n\((Did you mean .*)\))?$/s.exec(
    error.message,
  )!;
  const [, word] = /^unknown \w+ '([^=']+)/.exec(cause) ?? [];
  const advice = (word && adviceOn(word, command)) ?? guess;
  reportFailure(mistake(advice ? `${cause}. ${advice}` : cause), json);
  if (!json) remark(`See "${pathOf(command)} --help".`);
}
