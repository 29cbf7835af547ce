/** An operation of a history, as one sentence. */
import type { Operation, SeenRecord } from '../../history.ts';
import { detailsOf } from '../../report/summary.ts';
import type { Words } from './trace.ts';

const MAX_RECORDS = 6;

const quoted = (values: readonly string[]) => values.map((value) => `“${value}”`).join(', ');

function recordsText(records: readonly SeenRecord[] = []): string {
  const texts = records.slice(-MAX_RECORDS).map(([offset, value]) => `“${value}” at ${offset}`);
  const before = records.length - texts.length;
  return (before > 0 ? `${before} records, then ` : '') + (texts.join(', ') || 'nothing');
}

/** What was asked, and what a success said. */
function halvesOf(operation: Operation): [asked: string, told: string] {
  switch (operation.type) {
    case 'append': {
      const { values, log, offset, acks, transaction } = operation;
      const asked = `write ${quoted(values)} to ${log}`;
      if (transaction !== undefined) return [asked, `held in transaction ${transaction}`];
      if (acks === 'none') return [asked, 'sent, with no promise'];
      return [asked, offset === undefined ? 'acknowledged' : `acknowledged at offset ${offset}`];
    }
    case 'read':
    case 'consume':
      return [`read ${operation.log}`, recordsText(operation.records)];
    case 'final-read': {
      const where = operation.node === undefined ? '' : ` on node ${operation.node}`;
      return [`read all of ${operation.log}${where}`, recordsText(operation.records)];
    }
    case 'start-producer':
      return [`start as TID “${operation.transactionalId}”`, 'started'];
    case 'commit-transaction':
      return [`commit transaction ${operation.transaction}`, 'committed'];
    case 'create-topic':
      return [
        `create topic ${operation.topic}`,
        `created, partitions: ${operation.partitionCount}`,
      ];
    case 'committed-offset':
      return [`find the committed offset of ${operation.log}`, `${operation.offset}`];
    case 'call':
      return [operation.method, 'done'];
    default:
      return [operation.type, detailsOf(operation)];
  }
}

export function describeOperation(operation: Operation): Omit<Words, 'layer'> {
  const [text, told] = halvesOf(operation);
  const { outcome, code } = operation;
  if (outcome === 'ok') return { text, detail: told, tone: 'good' };
  if (outcome === 'failed') return { text, detail: `failed with ${code}`, tone: 'bad' };
  return { text, detail: `outcome unknown${code ? ` (${code})` : ''}`, tone: 'warn' };
}
