/** What two nodes send each other, in words. */
import { wire } from '#generated/internal';
import { isInternalTopic } from '../../../model/internal-topics.ts';
import { quoted, type BatchWords } from './batch-words.ts';
import { describeCall, type CallWords } from './peer-calls.ts';
import { METADATA_LOG, type Layer, type MessageWords } from './trace.ts';

/** One follower's copying of one log, and the last that was said of it. */
interface Session {
  readonly log: string;
  readonly layer: Layer;
  highWatermark: number;
  syncedOffset: number;
}

function layerOf(log: string): Layer {
  if (log === METADATA_LOG) return 'quorum';
  return isInternalTopic(log.slice(0, log.lastIndexOf('/'))) ? 'routine' : 'replication';
}

/** One stream. Later messages name a session or a call by its number alone, so it keeps those. */
export class PeerMessages {
  readonly #words: BatchWords;
  readonly #sessions = new Map<string, Session>();
  readonly #calls = new Map<string, CallWords>();

  constructor(words: BatchWords) {
    this.#words = words;
  }

  /** None for a sign of life. */
  describe(bytes: Buffer, from: string, to: string): MessageWords[] {
    const envelope = wire.Envelope.decode(bytes);
    return [
      ...this.#fromLeader(envelope, to),
      ...this.#fromFollower(envelope, from),
      ...this.#callsAndAnswers(envelope, from, to),
      ...elections(envelope),
      ...envelope.proposals.map(({ topicId, partition, isr, resign }): MessageWords => {
        const log = this.#words.logName(topicId, partition);
        const wish = resign || isr.length === 0 ? 'another leader' : `ISR ${isr.join(', ')}`;
        return { layer: 'quorum', text: `${log} should have ${wish}` };
      }),
    ];
  }

  *#fromLeader(envelope: wire.Envelope, follower: string): Iterable<MessageWords> {
    const sessionOf = (id: number) => this.#sessions.get(`${follower} ${id}`)!;
    for (const { session: id, firstBatch, batchCount, highWatermark } of envelope.appends) {
      const session = sessionOf(id);
      const { log, layer } = session;
      const batches = envelope.batches
        .slice(firstBatch, firstBatch + batchCount)
        .map((batch) => this.#words.describe(log, batch as Buffer));
      if (batches[0]) {
        const values = batches.flatMap(({ records }) => records.map(([, text]) => text));
        const detail = `${log} from offset ${batches[0].offset}, leader epoch ${batches[0].leaderEpoch}`;
        yield { layer, text: `copy ${quoted(values) || 'a gap'}`, detail, about: 'copy' };
      } else if (highWatermark > session.highWatermark) {
        yield { layer: 'routine', text: `high watermark is ${highWatermark}`, detail: log };
      }
      session.highWatermark = highWatermark;
    }
    for (const { session, epoch, endOffset } of envelope.divergences) {
      const { log, layer } = sessionOf(session);
      const text = `in my log, epoch ${epoch} ends before offset ${endOffset}`;
      yield { layer, text, detail: `${log} has diverged`, tone: 'warn' };
    }
    for (const { session } of envelope.snapshots) {
      const { log, layer } = sessionOf(session);
      yield { layer, text: 'start over from this snapshot', detail: log };
    }
  }

  *#fromFollower({ follows, progress }: wire.Envelope, follower: string): Iterable<MessageWords> {
    for (const { session, topicId, partition, endOffset, lastEpoch } of follows) {
      const log = this.#words.logName(topicId, partition);
      const layer = layerOf(log);
      const known = { log, layer, highWatermark: 0, syncedOffset: endOffset };
      this.#sessions.set(`${follower} ${session}`, known);
      const end = `my last record is offset ${endOffset - 1}, of epoch ${lastEpoch}`;
      yield { layer, text: endOffset === 0 ? 'my log is empty' : end, detail: `follow ${log}` };
    }
    for (const { session: id, syncedOffset } of progress) {
      const session = this.#sessions.get(`${follower} ${id}`)!;
      if (syncedOffset <= session.syncedOffset) continue;
      session.syncedOffset = syncedOffset;
      const text = `on my disk through offset ${syncedOffset - 1}`;
      yield { layer: session.layer, text, detail: session.log };
    }
  }

  *#callsAndAnswers(envelope: wire.Envelope, from: string, to: string): Iterable<MessageWords> {
    for (const call of envelope.calls) {
      const words = describeCall(call, envelope, this.#words);
      this.#calls.set(`${from} ${call.id}`, words);
      yield words.request;
    }
    for (const answer of envelope.answers) {
      const key = `${to} ${answer.id}`;
      yield this.#calls.get(key)!.answer(answer, envelope);
      this.#calls.delete(key);
    }
  }
}

function* elections({ voteRequests, votes, takeovers }: wire.Envelope): Iterable<MessageWords> {
  const election = { layer: 'quorum', about: 'vote' } as const;
  for (const { preVote, epoch } of voteRequests) {
    const text = preVote ? 'would you vote for me?' : 'vote for me';
    yield { ...election, text, detail: `quorum epoch ${epoch}` };
  }
  for (const { preVote, epoch } of votes) {
    const text = preVote ? 'I would' : 'you have my vote';
    yield { ...election, text, detail: `quorum epoch ${epoch}` };
  }
  if (takeovers.length > 0) yield { layer: 'quorum', text: 'take over from me' };
}
