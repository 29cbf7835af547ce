/** What nodes and the nemesis log, in words. An event that is not here has no step, unless it warns. */
import { isInternalTopic } from '../../../model/internal-topics.ts';
import type { LogFields } from '../../../platform/ports.ts';
import type { LoggedEvent } from '../../simulator/event-log.ts';
import { labelOf, type Layer, type Step, type Words } from './trace.ts';

type Fields = Readonly<Record<string, string>>;
type Wording = (fields: Fields) => Words;

const said =
  (layer: Layer, words: (fields: Fields) => string, tone?: Words['tone']): Wording =>
  (fields) => {
    const topic = fields.topic ?? fields.partition?.split('/')[0] ?? '';
    return { layer: isInternalTopic(topic) ? 'routine' : layer, text: words(fields), tone };
  };

const logOf = ({ topic, partition }: Fields) => `${topic}/${partition}`;

// oxfmt-ignore
const wordings: Partial<Record<string, Wording>> = {
  'quorum.candidate': said('quorum', ({ epoch }) => `stands for election in epoch ${epoch}`),
  'quorum.elected': said('story', ({ epoch }) => `is elected controller in epoch ${epoch}`),
  'quorum.resigned': said('story', () => 'stops being the controller', 'warn'),
  'broker.fenced': said('story', ({ broker, reason }) => `fences node ${broker}: ${reason}`, 'warn'),
  'broker.unfenced': said('quorum', ({ broker }) => `admits node ${broker}`),
  'partition.leader-changed': said('story', (fields) => `gives ${logOf(fields)} to ${fields.leader === '-1' ? 'nobody' : `node ${fields.leader}`}`),
  'partition.isr-shrank': said('replication', (fields) => `shrinks the ISR of ${logOf(fields)} to ${fields.isr}`),
  'partition.isr-grew': said('replication', (fields) => `grows the ISR of ${logOf(fields)} to ${fields.isr}`),
  'replica.truncated': said('story', ({ partition, to }) => `truncates ${partition} at offset ${to}`, 'warn'),
  'metadata.truncated': said('quorum', ({ to }) => `truncates the metadata log at offset ${to}`, 'warn'),
  'producer.duplicate': said('story', () => 'has written that before, and does not again', 'good'),
  'transaction.fenced': said('story', () => 'aborts what the predecessor left open', 'warn'),
  'transaction.zombie-refused': said('story', () => 'sees an old epoch, and refuses', 'good'),
  'transaction.write-refused': said('story', () => 'drops the write: the coordinator refused it', 'good'),
  'transaction.decision-inherited': said('story', () => 'finds a decision in its log, and writes its markers'),
  'transaction.timed-out': said('story', ({ transactionalId }) => `aborts “${transactionalId}”, which has timed out`, 'warn'),
  'group.member-lapsed': said('story', () => 'drops a silent member from its group', 'warn'),
  'group.commit-fenced': said('story', () => 'refuses the commit of a former member', 'good'),
};

const processEvents: Partial<Record<string, readonly [verb: string, tone: Words['tone']]>> = {
  'process.started': ['starts', 'good'],
  'process.killed': ['crashes', 'bad'],
  'process.lost-power': ['loses power', 'bad'],
  'process.wiped': ['loses its disk', 'bad'],
  'process.failed': ['stops with an error', 'bad'],
  'process.exited': ['stops', 'warn'],
  'process.paused': ['freezes', 'warn'],
  'process.resumed': ['wakes up', 'warn'],
};

const MAX_DETAIL_CHARACTERS = 160;

function textsOf(fields: LogFields): Fields {
  const textOf = (value: unknown) => (Array.isArray(value) ? value.join(', ') : String(value));
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, textOf(value)]));
}

export function describeEvent({
  atMs,
  source,
  level,
  event,
  fields,
}: LoggedEvent): Step | undefined {
  const texts = () => textsOf(fields);
  if (event.startsWith('fault.') || event === 'nemesis.mends') {
    const { fault, node } = texts();
    const text = fault
      ? `The fault ${fault} at node ${node} is mended.`
      : `A fault strikes at node ${node}: ${event.slice('fault.'.length)}.`;
    return { kind: 'fault', layer: 'story', atMs, text, tone: fault ? 'good' : 'bad' };
  }
  if (source === 'nemesis') return undefined;
  const [verb, tone] = processEvents[event] ?? [];
  if (verb)
    return {
      kind: 'fault',
      layer: 'story',
      atMs,
      from: source,
      text: `${labelOf(source)} ${verb}.`,
      tone,
    };
  const note = { kind: 'note', atMs, from: source } as const;
  const wording = wordings[event];
  if (wording) return { ...note, ...wording(texts()) };
  if (level === 'debug' || level === 'info') return undefined;
  const detail = Object.entries(texts()).map(([name, text]) => `${name}: ${text}`);
  return {
    ...note,
    layer: level === 'error' ? 'story' : 'routine',
    tone: level === 'error' ? 'bad' : 'warn',
    text: `logs ${event}`,
    detail: detail.join(', ').slice(0, MAX_DETAIL_CHARACTERS),
  };
}
