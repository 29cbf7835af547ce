/** The calls that one node makes to another, and their answers, in words. */
import { wire } from '#generated/internal';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../../model/internal-topics.ts';
import { answers, commands } from '../../../transactions/commands.ts';
import { listed, producerText, quoted, type BatchWords } from './batch-words.ts';
import { refusal } from './client-messages.ts';
import type { MessageWords } from './trace.ts';

export interface CallWords {
  readonly request: MessageWords;
  answer(answer: wire.Answer, envelope: wire.Envelope): MessageWords;
}

/** An answer is shown wherever its call is. */
function exchange(
  request: MessageWords,
  describe: (answer: wire.Answer, payload: Buffer) => Omit<MessageWords, 'layer'>,
): CallWords {
  return {
    request,
    answer: (answer, { batches }) => ({
      ...(answer.failure
        ? refusal(answer.failure)
        : describe(answer, batches[answer.payload] as Buffer)),
      layer: request.layer,
    }),
  };
}

const routine = (text: string) =>
  exchange({ layer: 'routine', text }, () => ({ text: `answer to “${text}”` }));

export function describeCall(call: wire.Call, envelope: wire.Envelope, words: BatchWords) {
  const log = words.logName(call.topicId, call.partition);
  if (call.append) {
    const batch = words.describe('', envelope.batches[call.append.batch] as Buffer);
    const text = `pass on ${quoted(batch.records.map(([, value]) => value))}`;
    return exchange(
      { layer: 'story', text, detail: `for ${log}, ${producerText(batch)}`, about: 'write' },
      ({ appended }) => ({
        text: `written at offset ${appended?.baseOffset}`,
        about: 'acknowledgement',
      }),
    );
  }
  if (call.command?.createTopic) {
    const text = `pass on: create topic ${call.command.createTopic.name}`;
    return exchange({ layer: 'story', text }, () => ({ text: 'created' }));
  }
  if (call.command) return routine(`ask the controller: ${call.command.kind}`);
  if (!call.service) return routine(call.fetch ? `read ${log}` : `find an offset of ${log}`);
  const { name } = call.service;
  const payload = envelope.batches[call.service.payload] as Buffer;
  if (name === TRANSACTIONS_TOPIC) return toCoordinator(payload, words);
  if (name === 'transaction-errands') return errands(payload, words);
  return routine(name === OFFSETS_TOPIC ? 'ask the group’s coordinator' : `ask about ${name}`);
}

function toCoordinator(payload: Buffer, words: BatchWords): CallWords {
  const command = commands.decode(wire.CoordinatorCall.decode(payload).command as Buffer);
  if (command.kind !== 'enrol') return routine(`pass on to the coordinator: ${command.kind}`);
  const text = `enrol ${listed(words.logNames(command.topics))}`;
  const detail = `TID “${command.transactionalId}”, ${producerText({ producer: command.producer })}`;
  return exchange({ layer: 'story', text, detail }, (_, bytes) => {
    const { cause } = answers.decode(bytes);
    return cause ? refusal(cause) : { text: 'enrolled', about: 'outcome' };
  });
}

function errands(payload: Buffer, words: BatchWords): CallWords {
  const all = wire.TransactionErrands.decode(payload).errands;
  const logs = listed(all.map(({ topicId, partition }) => words.logName(topicId, partition)));
  if (!all[0]?.batch) return routine(`describe the producers of ${logs}`);
  const batch = words.describe('', all[0].batch as Buffer);
  const isMarker = batch.role !== 'transactional';
  const what = isMarker ? `${batch.role?.toUpperCase()} marker` : 'the transaction’s records';
  const about = isMarker ? 'marker' : 'write';
  return exchange(
    { layer: 'story', text: `${what} for ${logs}`, detail: producerText(batch), about },
    (_, bytes) => {
      const failed = wire.TransactionReports.decode(bytes).reports.find(({ failure }) => failure);
      if (failed?.failure) return refusal(failed.failure);
      return isMarker ? { text: 'marker written', about: 'marker-written' } : { text: 'written' };
    },
  );
}
