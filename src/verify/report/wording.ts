/** Operations and figures, in words. */
import type { QueueStep } from '../history-queue.ts';
import type { Json, Operation, SeenRecord } from '../history.ts';

const MAX_LISTED = 4;

export const shortened = (text: string, characters: number): string =>
  text.length > characters ? `${text.slice(0, characters - 1)}…` : text;

export const figure = (count: number): string => String(count).replaceAll(/\B(?=(\d{3})+$)/g, ',');

export function duration(ms: number): string {
  const [size, unit] = ms >= 600_000 ? [60_000, 'min'] : ms >= 1000 ? [1000, 's'] : [1, 'ms'];
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}

function listed<Item>(items: readonly Item[], word: (item: Item) => string): string {
  if (items.length === 0) return 'nothing';
  const brief = (item: Item) => shortened(word(item), 120);
  if (items.length <= MAX_LISTED) return items.map(brief).join(', ');
  return `${brief(items[0]!)} … ${brief(items.at(-1)!)} (${figure(items.length)} in all)`;
}

const seen = (records: readonly SeenRecord[]) =>
  listed(records, ([at, value]) => `${value} at ${at}`);
const json = (value: Json = null) => shortened(JSON.stringify(value), 80);
/** Nothing if the value is absent. */
const and = (lead: string, value: string | number | undefined) =>
  value === undefined ? '' : `${lead}${value}`;

function describeStep(step: QueueStep): string {
  if (step.type === 'send')
    return `send ${step.value} to ${step.log}${and(' → offset ', step.offset)}`;
  const logs = step.records && Object.entries(step.records);
  return `poll${and(' → ', logs && listed(logs, ([log, records]) => `${seen(records)} of ${log}`))}`;
}

function describeAction({ model, key, name, input, output, outcome }: Operation<'action'>): string {
  const call = `${key && `key ${key}: `}${name}`;
  const result = outcome === 'ok' ? ` → ${json(output)}` : '';
  if (model !== 'register') return `${call} ${json(input)}${result}`;
  if (name === 'read') return `${call}${result}`;
  return `${call} ${json(input)}${output === false ? ' → found another value' : ''}`;
}

function describeAppend(append: Operation<'append'>): string {
  const { values, log, acks, entry } = append;
  return [
    `append ${listed(values, String)} to ${log}`,
    and(' expecting offset ', append.expectedOffset),
    and(' with acks=', acks === 'all' ? undefined : acks),
    and(' in transaction ', append.transaction),
    and(', made from ', append.source?.value),
    and(', count ', append.tally),
    entry ? `, changing ${entry.account} by ${entry.change}${and(' to ', entry.balance)}` : '',
    and(' → offset ', append.offset),
  ].join('');
}

function describeRequest(one: Operation): string {
  const records = and(' → ', 'records' in one && one.records ? seen(one.records) : undefined);
  const offset = and(' → ', 'offset' in one ? one.offset : undefined);
  switch (one.type) {
    case 'append':
      return describeAppend(one);
    case 'action':
      return describeAction(one);
    case 'read':
    case 'consume':
      return `${one.type} ${one.log} from ${one.from}${records}`;
    case 'final-read':
      return `final read of ${one.log}${and(' on node ', one.node)}${records}`;
    case 'end-offset':
    case 'start-offset':
    case 'committed-offset':
      return `${one.type.replace('-', ' ')} of ${one.log}${offset}`;
    case 'trim':
      return `trim ${one.log} before ${one.before}${offset}`;
    case 'own':
      return `own ${one.log}${and(' from offset ', one.offset)}`;
    case 'commit':
      return `commit offset ${one.offset} of ${one.log}${and(' in epoch ', one.epoch)}`;
    case 'start-producer':
      return `start a producer as ${one.transactionalId}`;
    case 'commit-transaction':
      return `commit transaction ${one.transaction}`;
    case 'create-topic':
      return `create topic ${one.topic} with ${one.partitionCount} partition${one.partitionCount === 1 ? '' : 's'} (mark ${one.mark})`;
    case 'add-partitions':
      return `grow topic ${one.topic} to ${one.partitionCount} partitions`;
    case 'delete-topic':
      return `delete topic ${one.topic}`;
    case 'describe-topic': {
      const found = one.found && `mark ${one.found.mark}, ${one.found.partitionCount} partitions`;
      return `describe topic ${one.topic}${and(' → ', found)}`;
    }
    case 'send':
    case 'poll':
    case 'txn':
      return (
        one.steps.slice(0, 8).map(describeStep).join('; ') + (one.steps.length > 8 ? '; …' : '')
      );
    case 'assign':
    case 'subscribe':
      return `${one.type} ${listed(one.logs, String)}`;
    case 'progress':
      return `wait until ${one.goal}`;
    case 'call':
      return `call ${one.method}`;
    case 'cleaning':
    case 'pipeline':
      return `${one.type} of ${one.log}`;
    case 'damage':
    case 'crash':
      return one.type;
  }
}

/** What was asked and answered. Who asked, when, and how it ended are not in it. */
export const describeOperation = (operation: Operation): string =>
  shortened(describeRequest(operation), 500);

export function describeOutcome({ outcome, code, message }: Operation): string {
  const reason = [code, message].filter(Boolean).join(': ');
  return reason ? `${outcome} (${shortened(reason, 200)})` : outcome;
}

export const describeEchoes = (echoes: number | undefined): string =>
  echoes ? ` ${figure(echoes)} more like it ${echoes === 1 ? 'was' : 'were'} found.` : '';
