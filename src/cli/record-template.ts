/** Records printed by a template, with the fields of kcat's and rpk's `-f`. */
import { InvalidArgumentError } from 'commander';
import type { StoredRecord, TopicPartition } from '../client/index.ts';

type Part = (record: StoredRecord, place: TopicPartition) => Uint8Array | string | number | null;

export type Template = readonly Part[];

const escapes: Partial<Record<string, Part>> = {
  '%k': ({ key }) => key,
  '%v': ({ value }) => value,
  '%s': ({ value }) => value,
  '%K': ({ key }) => key?.length ?? -1,
  '%V': ({ value }) => value?.length ?? -1,
  '%S': ({ value }) => value?.length ?? -1,
  '%h': ({ headers }) =>
    headers.map(({ key, value }) => `${key}=${Buffer.from(value ?? []).toString()}`).join(),
  '%t': (_, { topic }) => topic,
  '%p': (_, { partition }) => partition,
  '%o': ({ offset }) => offset,
  '%T': ({ timestampMs }) => timestampMs,
  '%d': ({ timestampMs }) => new Date(timestampMs).toJSON(),
  '%%': () => '%',
  '\\n': () => '\n',
  '\\r': () => '\r',
  '\\t': () => '\t',
  '\\0': () => '\0',
  '\\\\': () => '\\',
};

export function outputFormat(text: string): 'value' | 'json' | Template {
  if (text === 'value' || text === 'json') return text;
  if (!text.includes('%')) {
    throw new InvalidArgumentError("It must be value, json, or a template such as '%k: %v\\n'.");
  }
  // An escape takes a modifier in braces with it, as rpk has them, and so is refused and not misread.
  return text.split(/(%[a-z]\{\w[^}]*\}|[%\\].?)/isu).map((piece, at) => {
    const part = at % 2 === 0 ? () => piece : escapes[piece];
    if (part) return part;
    const known = Object.keys(escapes).join(' ');
    throw new InvalidArgumentError(`It has ${piece}, which is none of ${known}.`);
  });
}

export function printTemplate(
  template: Template,
  records: readonly StoredRecord[],
  place: TopicPartition,
): Buffer {
  const pieces = records.flatMap((record) => template.map((part) => part(record, place) ?? ''));
  return Buffer.concat(
    pieces.map((piece) => (typeof piece === 'object' ? piece : Buffer.from(String(piece)))),
  );
}
