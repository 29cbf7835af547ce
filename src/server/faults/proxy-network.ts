/** Proxies on loopback that stand at every address of a cluster, and can fail as a network does. */
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { LOOPBACK } from '../local-layout.ts';
import { Flow } from './flow.ts';
import { grpcTap, kafkaTap, peerTap, type Tap } from './taps.ts';

/** A node's id, or everybody else. */
export type Party = number | 'clients';

/** Undoes one fault, and leaves the others in force. */
export type Mend = () => void;

export interface DroppedReply {
  readonly node: number;
  /** The Kafka request or the gRPC method. */
  readonly call: string;
}

/** What goes from any of `from` to any of `to` takes this long, or with `Infinity` waits. */
export interface Obstacle {
  readonly from: readonly Party[];
  readonly to: readonly Party[];
  readonly delayMs: number;
}

const taps = { grpc: grpcTap, peer: peerTap, kafka: kafkaTap, http: () => undefined };

interface Connection {
  readonly node: number;
  /** On a peer port it is unknown at first, and nothing passes until it is known. */
  dialler: Party | undefined;
  readonly sockets: readonly Socket[];
  readonly flows: readonly Flow[];
}

const ignore = () => {};

export class ProxyNetwork {
  /** How many of the coming commits are to lose their replies. */
  repliesToDrop = 0;
  readonly droppedReplies: DroppedReply[] = [];
  /** Each with the id of its node. */
  readonly #servers = new Map<Server, number>();
  readonly #connections = new Set<Connection>();
  readonly #obstacles = new Set<Obstacle>();

  get obstacles(): Obstacle[] {
    return [...this.#obstacles];
  }

  /** Returns the port. `behind` gives the one that the node really listens on, while it does. */
  async listen(
    node: number,
    protocol: keyof typeof taps,
    port: number,
    behind: (port: number) => number | undefined,
  ): Promise<number> {
    const server = createServer({ noDelay: true }, (outer) => {
      const innerPort = behind(port);
      outer.on('error', ignore);
      if (innerPort === undefined) return void outer.resetAndDestroy();
      const inner = connect({ host: LOOPBACK, port: innerPort, noDelay: true }).on('error', ignore);
      this.#relay(
        node,
        protocol === 'peer' ? undefined : 'clients',
        outer,
        inner,
        taps[protocol](),
      );
    });
    await once(server.listen(port, LOOPBACK), 'listening');
    this.#servers.set(server.on('error', ignore), node);
    return (port = (server.address() as AddressInfo).port);
  }

  obstruct(...obstacles: Obstacle[]): Mend {
    for (const obstacle of obstacles) this.#obstacles.add(obstacle);
    return () => this.clear(obstacles);
  }

  clear(obstacles = this.obstacles): void {
    for (const obstacle of obstacles) this.#obstacles.delete(obstacle);
    for (const { flows } of this.#connections) for (const flow of flows) flow.advance();
  }

  /** Resets each of a node's connections that `picks` says yes to, and counts them. */
  reset(id: number, picks: () => boolean): number {
    const picked = [...this.#connections].filter(
      ({ node, dialler }) => (node === id || dialler === id) && picks(),
    );
    for (const connection of picked) reset(connection);
    return picked.length;
  }

  /** Gives up the ports of one node, or of all. */
  async close(id?: number): Promise<void> {
    const closed = [];
    for (const [server, node] of this.#servers) {
      if (node === (id ?? node) && this.#servers.delete(server))
        closed.push(once(server.close(), 'close'));
    }
    for (const connection of this.#connections) {
      if (connection.node === (id ?? connection.node)) reset(connection);
    }
    await Promise.all(closed);
  }

  #relay(node: number, dialler: Party | undefined, outer: Socket, inner: Socket, tap?: Tap): void {
    const requests: Flow = new Flow(outer, inner, () => this.#delayMs(connection.dialler, node));
    const replies: Flow = new Flow(inner, outer, () => this.#delayMs(node, connection.dialler));
    const connection = { node, dialler, sockets: [outer, inner], flows: [requests, replies] };
    this.#connections.add(connection);

    let isUnderstood = true;
    /** What is not the protocol goes through unread, for the node to refuse. */
    const overhear = <Finding>(listen: () => Finding) => {
      try {
        return isUnderstood ? listen() : undefined;
      } catch {
        isUnderstood = false;
        connection.dialler ??= 'clients';
        return undefined;
      }
    };
    outer.on('data', (chunk: Buffer) => {
      const greeter = overhear(() => tap?.request(chunk));
      connection.dialler ??= greeter;
      requests.send(chunk);
      if (greeter !== undefined) replies.advance();
    });
    inner.on('data', (chunk: Buffer) => {
      const call = overhear(() => tap?.reply?.(chunk));
      if (call === undefined || this.repliesToDrop === 0) return replies.send(chunk);
      this.repliesToDrop--;
      this.droppedReplies.push({ node, call });
      reset(connection);
    });
    for (const socket of connection.sockets) {
      socket.once('close', () => {
        if (!outer.destroyed || !inner.destroyed) return;
        this.#connections.delete(connection);
        tap?.close?.();
      });
    }
  }

  #delayMs(sender: Party | undefined, receiver: Party | undefined): number {
    if (sender === undefined || receiver === undefined) return Infinity;
    let longestMs = 0;
    for (const { from, to, delayMs } of this.#obstacles) {
      if (from.includes(sender) && to.includes(receiver)) longestMs = Math.max(longestMs, delayMs);
    }
    return longestMs;
  }
}

/** A socket that is still connecting, or already closing, cannot send a reset. */
function reset({ sockets }: Connection): void {
  for (const socket of sockets) {
    if (socket.readyState === 'open') socket.resetAndDestroy();
    else socket.destroy();
  }
}
