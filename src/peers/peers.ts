import { wire } from '#generated/internal';
import type { NodeAddress } from '../model/setting-types.ts';
import { TICK_MS, type Uptime } from '../model/uptime.ts';
import type { PeerStream, PeerStreamListener, Ports } from '../platform/ports.ts';
import { Channel, type Lane } from './channel.ts';
import { Conversation } from './conversation.ts';
import { encodeHello, findMismatch, isForeign, laneOf, type Identity } from './greeting.ts';

export interface PeersOptions extends Pick<Ports, 'clock' | 'random' | 'network' | 'logger'> {
  readonly identity: Identity;
  readonly uptime: Uptime;
  readonly sessionTimeoutMs: number;
  readonly onOpen: (channel: Channel) => void;
  /** For the messages that open a session or a call, or stand alone. */
  readonly onEnvelope: (from: Conversation, envelope: wire.Envelope) => void;
  readonly onFailure: (error: unknown) => void;
  /** The node at an address that we dialled belongs to another cluster. */
  readonly onForeign: (nodeId: number, clusterId: string) => void;
}

/** What this node knows of another on one lane. It outlives the channels. */
interface Link {
  readonly nodeId: number;
  readonly lane: Lane;
  /** Set while this node wants a channel enough to dial for it. */
  address?: string | undefined;
  channel?: Channel | undefined;
  conversation?: Conversation | undefined;
  hello?: wire.Hello;
  dial?: PeerStream | undefined;
  /** When to dial next, or to give up on the dial under way. */
  dueAtMs: number;
  failures: number;
  /** Without a channel: when the node was last heard, or first wanted. */
  heardAtMs: number;
  /** When a stream last ended, if none has opened since. */
  brokenAtMs?: number | undefined;
}

/** Time enough to redial after a reset, before the broken connection counts as a death. */
const BROKEN_GRACE_MS = 3 * TICK_MS;
const MAX_REDIAL_DELAY_MS = 500;
/** A stranger may claim any id. */
const MAX_COMPLAINTS = 1000;

/** Keeps one channel to each other node on each lane, whichever end dials, and judges who is lost. */
export class Peers {
  readonly #options: PeersOptions;
  readonly #links = { control: new Map<number, Link>(), data: new Map<number, Link>() };
  /** Streams that were accepted and have not greeted yet, and since when. */
  readonly #strangers = new Map<PeerStream, number>();
  /** What has been logged of each node that is refused, until a channel to it opens. */
  readonly #complaints = new Map<string, number>();
  #greetings = 0;
  #isClosed = false;

  constructor(options: PeersOptions) {
    this.#options = options;
  }

  start(): void {
    this.#options.network.accept((stream) => {
      this.#strangers.set(stream, this.#options.uptime.nowMs);
      return this.#listen((hello) => this.#answer(stream, hello));
    });
  }

  /** Replaces the set of nodes to dial on this lane. A later address of a node overrides an earlier. */
  want(lane: Lane, nodes: Iterable<NodeAddress>): void {
    const addresses = new Map(Array.from(nodes, ({ id, address }) => [id, address]));
    addresses.delete(this.#options.identity.nodeId);
    for (const id of addresses.keys()) this.#link(id, lane);
    for (const link of this.#links[lane].values()) {
      const address = addresses.get(link.nodeId);
      if (address === link.address) continue;
      link.address = address;
      if (address && !link.channel && !link.dial) this.#dial(link, address);
    }
  }

  channel(nodeId: number, lane: Lane): Channel | undefined {
    return this.#links[lane].get(nodeId)?.channel;
  }

  conversation(nodeId: number, lane: Lane): Conversation | undefined {
    return this.#links[lane].get(nodeId)?.conversation;
  }

  *channels(lane: Lane): Iterable<Channel> {
    for (const { channel } of this.#links[lane].values()) if (channel) yield channel;
  }

  /** Zero for a node that this one never had reason to hear. */
  silentMs(nodeId: number, lane: Lane): number {
    const link = this.#links[lane].get(nodeId);
    return link?.channel?.silentMs ?? (link ? this.#options.uptime.nowMs - link.heardAtMs : 0);
  }

  /** The fast hint of a death: the connection broke, and did not come back. */
  isBroken(nodeId: number, lane: Lane): boolean {
    const brokenAtMs = this.#links[lane].get(nodeId)?.brokenAtMs ?? Infinity;
    return this.#options.uptime.nowMs - brokenAtMs >= BROKEN_GRACE_MS;
  }

  isLost(nodeId: number, lane: Lane): boolean {
    return (
      this.isBroken(nodeId, lane) || this.silentMs(nodeId, lane) > this.#options.sessionTimeoutMs
    );
  }

  /** Whether a node that we are connected to holds a metadata log. */
  get knowsFoundedNode(): boolean {
    return this.#allLinks().some(({ channel, hello }) => channel && hello?.foundingId);
  }

  /** This node has learnt its founding, which it could not state when it greeted the others. */
  greetAgain(): void {
    for (const link of this.#allLinks()) {
      link.channel?.greetAgain(encodeHello(this.#options.identity, link, ++this.#greetings));
      if (link.hello) this.#checkAgain(link, link.hello);
    }
  }

  tick(): void {
    const { clock, uptime, sessionTimeoutMs } = this.#options;
    for (const [stream, sinceMs] of this.#strangers) {
      if (uptime.nowMs - sinceMs > sessionTimeoutMs) this.#answer(stream, undefined);
    }
    for (const link of this.#allLinks()) {
      const { channel, conversation, address } = link;
      conversation?.calls.expire(clock.monotonicMs());
      if (this.isLost(link.nodeId, link.lane)) conversation?.calls.abandon();
      // A large batch on a slow network is silence too, so the data lane is given longer.
      const patienceMs = sessionTimeoutMs * (link.lane === 'data' ? 3 : 1.5);
      if (channel && channel.silentMs > patienceMs) channel.close('it went silent');
      else if (channel) channel.keepAlive(sessionTimeoutMs / 5);
      else if (uptime.nowMs < link.dueAtMs) continue;
      else if (link.dial) this.#abandonDial(link);
      else if (address) this.#dial(link, address);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const link of this.#allLinks()) {
      this.#abandonDial(link);
      link.channel?.flush();
      link.channel?.close('this node is stopping');
    }
  }

  #dial(link: Link, address: string): void {
    if (this.#isClosed) return;
    const { network, identity, uptime, sessionTimeoutMs } = this.#options;
    const listener = this.#listen(
      (hello) => this.#complete(link, stream, hello),
      () => this.#abandonDial(link),
    );
    const stream = network.dial(address, listener);
    link.dial = stream;
    link.dueAtMs = uptime.nowMs + sessionTimeoutMs;
    stream.send(encodeHello(identity, link, ++this.#greetings));
  }

  #abandonDial(link: Link): void {
    const { uptime, random } = this.#options;
    link.dial?.close();
    link.dial = undefined;
    const delayMs = Math.min(MAX_REDIAL_DELAY_MS, link.failures++ * TICK_MS);
    link.dueAtMs = uptime.nowMs + delayMs * (0.5 + random.fraction() / 2);
  }

  /** The node that we dialled has answered. */
  #complete(
    link: Link,
    stream: PeerStream,
    hello: wire.Hello | undefined,
  ): Conversation | undefined {
    const { identity, onForeign } = this.#options;
    const complaint = hello
      ? hello.refusal || findMismatch(identity, hello)
      : 'it is no Keelson node';
    if (hello && !complaint) {
      link.dial = undefined;
      return this.#open(link, stream, hello);
    }
    this.#abandonDial(link);
    this.#complain(link.nodeId, complaint!);
    if (hello && isForeign(identity, hello)) onForeign(link.nodeId, hello.clusterId);
    return undefined;
  }

  /** Another node has dialled us. */
  #answer(stream: PeerStream, hello: wire.Hello | undefined): Conversation | undefined {
    const { identity } = this.#options;
    this.#strangers.delete(stream);
    if (hello && !this.#isClosed) {
      const to = { nodeId: hello.nodeId, lane: laneOf(hello) };
      const refusal = findMismatch(identity, hello) ?? this.#findRival(hello);
      if (refusal) this.#complain(hello.nodeId, refusal);
      const link = refusal ? undefined : this.#link(to.nodeId, to.lane);
      if (!link || !this.#isOvertaken(link, hello)) {
        stream.send(encodeHello(identity, to, ++this.#greetings, refusal));
        if (link) return this.#open(link, stream, hello);
      }
    }
    stream.close();
    return undefined;
  }

  #complain(peer: number, complaint: string): void {
    const key = `${peer} ${complaint}`;
    if (this.#complaints.has(key) || this.#complaints.size >= MAX_COMPLAINTS) return;
    this.#complaints.set(key, peer);
    this.#options.logger.warn('peer.refused', { peer, complaint });
  }

  #checkAgain(link: Link, hello: wire.Hello): void {
    link.hello = hello;
    const mismatch = findMismatch(this.#options.identity, hello);
    if (mismatch) link.channel?.close(mismatch);
  }

  #findRival(hello: wire.Hello): string | undefined {
    const channel = this.channel(hello.nodeId, laneOf(hello));
    return channel && channel.diskId !== hello.diskId && !this.isLost(channel.nodeId, channel.lane)
      ? `another node ${hello.nodeId}, with another data folder, is running`
      : undefined;
  }

  /** When both ends dial at once, the dial of the lower id is kept, in whatever order they arrive. */
  #isOvertaken(link: Link, hello: wire.Hello): boolean {
    if (link.dial && this.#options.identity.nodeId < link.nodeId) return true;
    return link.hello?.incarnation === hello.incarnation && link.hello.sequence > hello.sequence;
  }

  #open(link: Link, stream: PeerStream, hello: wire.Hello): Conversation {
    const { clock, uptime, logger, onOpen, onFailure } = this.#options;
    const { nodeId, lane } = link;
    this.#abandonDial(link);
    link.channel?.close('a new stream replaced it');
    const peer = { nodeId, lane, diskId: hello.diskId, stream };
    const channel: Channel = new Channel(peer, this.#options, (reason) => {
      link.channel = link.conversation = undefined;
      link.heardAtMs = uptime.nowMs - channel.silentMs;
      link.brokenAtMs = link.dueAtMs = uptime.nowMs;
      logger.info('peer.disconnected', { peer: nodeId, lane, reason });
      conversation.close();
    });
    const conversation = new Conversation(channel, clock, onFailure);
    link.channel = channel;
    link.conversation = conversation;
    link.hello = hello;
    link.failures = 0;
    link.brokenAtMs = undefined;
    for (const [key, id] of this.#complaints) if (id === nodeId) this.#complaints.delete(key);
    logger.info('peer.connected', { peer: nodeId, lane });
    onOpen(channel);
    return conversation;
  }

  /** The first message of a stream is a greeting, which may make it a channel. */
  #listen(
    greet: (hello: wire.Hello | undefined) => Conversation | undefined,
    onEarlyClose = () => {},
  ): PeerStreamListener {
    let from: Conversation | undefined;
    return {
      message: (bytes) => {
        const envelope = decode(bytes);
        if (!from) {
          from = greet(envelope?.hello ?? undefined);
        } else if (!envelope) {
          from.channel.close('it sent a malformed envelope');
        } else if (envelope.hello) {
          this.#checkAgain(this.#link(from.channel.nodeId, from.channel.lane), envelope.hello);
        } else {
          this.#deliver(from, envelope);
        }
      },
      closed: () => (from ? from.channel.close('the connection ended') : onEarlyClose()),
    };
  }

  #deliver(from: Conversation, envelope: wire.Envelope): void {
    from.channel.heard();
    try {
      // First, since an envelope may open a session and also end it.
      this.#options.onEnvelope(from, envelope);
      from.receive(envelope);
    } catch (error) {
      this.#options.onFailure(error);
    }
  }

  #link(nodeId: number, lane: Lane): Link {
    const links = this.#links[lane];
    const heardAtMs = this.#options.uptime.nowMs;
    if (!links.has(nodeId)) links.set(nodeId, { nodeId, lane, dueAtMs: 0, failures: 0, heardAtMs });
    return links.get(nodeId)!;
  }

  #allLinks(): Link[] {
    return [...this.#links.control.values(), ...this.#links.data.values()];
  }
}

function decode(bytes: Buffer): wire.Envelope | undefined {
  try {
    return wire.Envelope.decode(bytes);
  } catch {
    return undefined;
  }
}
