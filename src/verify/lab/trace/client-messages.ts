/** The calls between a client and a node, in words. */
import type { keelson } from '#generated/api';
import { decode, wire, type MethodName, type Received } from '../../../api/grpc/contract.ts';
import { fromFrame } from '../../simulator/simulated-transport.ts';
import { listed, producerText, quoted, valueText, type BatchWords } from './batch-words.ts';
import type { MessageWords } from './trace.ts';

/** Undefined for a sign of life. */
type Wording<Name extends MethodName, Side extends 'request' | 'response'> = (
  message: Received<Name, Side>,
  words: BatchWords,
) => MessageWords | undefined;

type Wordings = {
  readonly [Name in MethodName]?: readonly [Wording<Name, 'request'>, Wording<Name, 'response'>];
};

const story = (text: string, more?: Partial<MessageWords>): MessageWords => ({
  layer: 'story',
  text,
  ...more,
});
const routine = (text: string): MessageWords => ({ layer: 'routine', text });
const done = (text: string) => () => story(text, { about: 'outcome', tone: 'good' });

export const refusal = ({ code, message }: { code: string; message: string }): MessageWords =>
  story(`refused: ${code}`, { detail: message, tone: 'bad', about: 'outcome' });

const ACKS = { [wire.Acks.ACKS_LEADER]: '1', [wire.Acks.ACKS_NONE]: '0' } as Record<number, string>;

type Content = Pick<keelson.v1.PartitionRecords, 'records' | 'batches'>;

function valuesIn({ records, batches }: Content, words: BatchWords): string[] {
  const decoded = batches.flatMap((batch) => words.describe('', batch as Buffer).records);
  return [...records.map(valueText), ...decoded.map(([, text]) => text)];
}

function valuesWritten(write: keelson.v1.Write | keelson.v1.ProduceRequest, words: BatchWords) {
  const batches = write.batches.map(({ data }) => words.describe('', data as Buffer));
  const decoded = batches.flatMap(({ records }) => records.map(([, text]) => text));
  return { text: quoted([...write.records.map(valueText), ...decoded]), batch: batches[0] };
}

type Producing = 'Produce' | 'ProduceStream';

const produce: readonly [Wording<Producing, 'request'>, Wording<Producing, 'response'>] = [
  (request, words) => {
    const { text, batch } = valuesWritten(request, words);
    const producer = batch?.producer ? `${producerText(batch)}, ` : '';
    const detail = `${producer}acks=${ACKS[request.acks] ?? 'all'}`;
    return story(`write ${text} to ${request.topic}`, { detail, about: 'write' });
  },
  ({ results, error }) => {
    const failure = error ?? results.find((result) => result.error)?.error;
    if (failure) return refusal(failure);
    const offsets = results.flatMap(({ offset }) =>
      typeof offset === 'number' ? `${offset}` : [],
    );
    const text = offsets.length > 0 ? `written at offset ${listed(offsets)}` : 'received';
    return story(text, { about: 'acknowledgement', tone: 'good' });
  },
];

const handOut: Wording<'Poll' | 'Consume', 'response'> = ({ partitions, assignment }, words) => {
  const values = partitions.flatMap((partition) => valuesIn(partition, words));
  if (values.length > 0) return story(quoted(values), { about: 'records' });
  if (assignment?.lapsed) return story('you are no longer a member', { tone: 'warn' });
  const places = assignment?.partitions.map(({ topic, partition, offset }) => {
    return `${topic}/${partition}${typeof offset === 'number' ? ` from offset ${offset}` : ''}`;
  });
  return places?.length ? story(`take ${listed(places)}`) : undefined;
};

function offsetsText(offsets: readonly keelson.v1.PartitionOffset[]): string | undefined {
  const places = offsets.map(({ topic, partition, offset }) => `${topic}/${partition} → ${offset}`);
  return places.length > 0 ? `consumed offsets: ${listed(places)}` : undefined;
}

const wordings: Wordings = {
  Produce: produce,
  ProduceStream: produce,
  OpenProducer: [
    () => story('give me a producer id'),
    ({ producerId }) => story(`you are PID ${producerId}`),
  ],
  Read: [
    ({ topic, partition, isolation }) => {
      const isRaw = isolation === wire.Isolation.ISOLATION_READ_UNCOMMITTED;
      return story(`read ${topic}/${partition}`, {
        detail: isRaw ? 'read_uncommitted' : 'read_committed',
      });
    },
    (response, words) => {
      const values = valuesIn(response, words);
      return values.length > 0 ? story(quoted(values), { about: 'records' }) : undefined;
    },
  ],
  Poll: [() => routine('poll for records'), handOut],
  Consume: [
    ({ subscription, commit }) => {
      if (subscription?.group) return story(`join group ${subscription.group}`);
      return commit ? story('commit my offsets', { about: 'commit' }) : undefined;
    },
    handOut,
  ],
  Commit: [
    ({ offsets }) => story('commit my offsets', { about: 'commit', detail: offsetsText(offsets) }),
    done('offsets committed'),
  ],
  CreateTopic: [
    ({ topic, partitionCount }) =>
      story(`create topic ${topic}`, {
        detail: partitionCount ? `partitions: ${partitionCount}` : undefined,
      }),
    done('created'),
  ],
  DeleteTopic: [({ topic }) => story(`delete topic ${topic}`), done('deleted')],
  OpenTransactionalProducer: [
    ({ transactionalId }) => story(`start as TID “${transactionalId}”`),
    done('started'),
  ],
  BeginTransaction: [
    () => story('begin a transaction'),
    ({ producerId: id, producerEpoch: epoch }) =>
      story('begun', { detail: producerText({ producer: { id, epoch } }) }),
  ],
  Transact: [
    ({ writes, offsets }, words) => {
      const texts = writes.map((write) => valuesWritten(write, words).text);
      const text = `write and commit ${listed(texts) || 'nothing'}`;
      return story(text, { about: 'commit', detail: offsetsText(offsets) });
    },
    done('committed'),
  ],
  CommitTransaction: [
    ({ offsets }) => story('commit', { about: 'commit', detail: offsetsText(offsets) }),
    done('committed'),
  ],
  AbortTransaction: [() => story('abort'), done('aborted')],
};

const spaced = (method: string) => method.replaceAll(/(?<=.)[A-Z]/g, ' $&').toLowerCase();

/** One call. */
export class ClientMessages {
  readonly #words: BatchWords;
  #method: MethodName | undefined;

  constructor(words: BatchWords) {
    this.#words = words;
  }

  /** Undefined for a frame that is no message, and none for a sign of life. */
  describe(frame: Buffer, isRequest: boolean): MessageWords[] | undefined {
    const content = fromFrame(frame);
    if (Buffer.isBuffer(content)) {
      const words = this.#describe(this.#method!, content, isRequest);
      return words ? [words] : [];
    }
    if (content.kind === 'start') this.#method = content.method;
    if (content.kind !== 'status' || !content.failure) return undefined;
    return [{ ...refusal(content.failure), layer: wordings[this.#method!] ? 'story' : 'routine' }];
  }

  #describe<Name extends MethodName>(method: Name, bytes: Buffer, isRequest: boolean) {
    const wording: Wordings[Name] = wordings[method];
    if (!wording) return routine(isRequest ? spaced(method) : `answer to “${spaced(method)}”`);
    return isRequest
      ? wording[0](decode(method, 'request', bytes), this.#words)
      : wording[1](decode(method, 'response', bytes), this.#words);
  }
}
