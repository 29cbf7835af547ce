import type { wire } from '#generated/internal';
import type { ClusterView } from '../model/cluster.ts';
import { failure, success, type Reply } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { MAX_BATCH_BYTES } from '../model/settings.ts';
import type { Channel } from '../peers/channel.ts';
import type { Peers } from '../peers/peers.ts';
import type { Clock } from '../platform/ports.ts';
import { answering } from './forwarding.ts';

/** It answers by `deadlineMs`, on the monotonic clock. */
export type Service = (payload: Buffer, deadlineMs: number, reply: Reply<Buffer>) => void;

interface Options {
  readonly nodeId: number;
  readonly image: ClusterView;
  readonly peers: Peers;
  readonly clock: Clock;
}

/** A message past the link's limit would break it, and every other call on it. */
const answerTooLarge = failure(
  'REQUEST_TOO_LARGE',
  `The answer has more than ${MAX_BATCH_BYTES} bytes, so it cannot be passed between nodes.`,
  'unknown',
);

/**
 * Calls to a named service on one node, which may be this one. Each service encodes its own
 * messages. A call is tried once, and its receiver first waits to know the sender's metadata.
 */
export class NodeCalls {
  readonly #options: Options;
  readonly #services = new Map<string, Service>();

  constructor(options: Options) {
    this.#options = options;
  }

  serve(name: string, service: Service): void {
    this.#services.set(name, service);
  }

  call(to: number, name: string, payload: Buffer, deadlineMs: number, reply: Reply<Buffer>): void {
    const { nodeId, image, peers, clock } = this.#options;
    if (to === nodeId) return this.#run(name, payload, deadlineMs, reply);
    const conversation = peers.conversation(to, 'data');
    if (!conversation || peers.isLost(to, 'data')) {
      return reply(failure('UNAVAILABLE', `Node ${nodeId} cannot reach node ${to}.`));
    }
    const call = {
      timeoutMs: Math.ceil(deadlineMs - clock.monotonicMs()),
      metadataOffset: image.offset,
      service: { name, payload: conversation.channel.attach([payload]) },
    };
    conversation.calls.make(call, deadlineMs, (result) => {
      if (!result.ok) return reply(result);
      const { answer, envelope } = result.value;
      reply(success(envelope.batches[answer.payload] as Buffer));
    });
  }

  receive(channel: Channel, call: wire.Call, envelope: wire.Envelope, deadlineMs: number): void {
    const { name, payload } = call.service!;
    const reply = answering<Buffer>(channel, call.id, (bytes) => ({
      payload: channel.attach([bytes]),
    }));
    this.#run(name, envelope.batches[payload] as Buffer, deadlineMs, (result) =>
      reply(result.ok && result.value.length > MAX_BATCH_BYTES ? answerTooLarge : result),
    );
  }

  #run(name: string, payload: Buffer, deadlineMs: number, reply: Reply<Buffer>): void {
    const service = this.#services.get(name);
    if (service) service(payload, deadlineMs, reply);
    else reply(failure('INVALID_REQUEST', `This node has no service ${quote(name)}.`));
  }
}
