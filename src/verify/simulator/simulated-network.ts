import type { PeerNetwork, PeerStream, PeerStreamListener } from '../../platform/ports.ts';
import { QUIET, type Scheduler, type SimulatedClock } from './scheduler.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { Witness } from './witness.ts';

/** One run of a process on a host. */
export interface NetworkProcess {
  /** The port whose `accept` takes what is dialled to this `host:port`. */
  port(address: string): PeerNetwork;
  /** The kernel ends its streams, after all that was sent if the exit is clean, else after some of it. */
  exit(how: 'clean' | 'killed'): void;
  /** Its streams fall silent. A peer learns of it only by sending once the host is back. */
  losePower(): void;
}

/** A stream as a target for faults. */
export interface OpenStream {
  readonly dialler: string;
  /** The `host:port` that was dialled. */
  readonly address: string;
  /** Each end loses some of what was on its way, and hears of the reset in its own time. */
  reset(): void;
  /** Holds what goes to one end. */
  delay(toward: 'dialler' | 'acceptor', durationMs: number): void;
}

type Packet = Buffer | 'open' | 'end';

interface Process {
  readonly clock: SimulatedClock;
  readonly acceptors: Map<string, Parameters<PeerNetwork['accept']>[0]>;
  readonly sockets: Set<Socket>;
}

/** One end of a stream, with the packets on their way to it. */
class Socket {
  readonly host: string;
  readonly stream: OpenStream;
  readonly peer: Socket;
  readonly inFlight: { readonly packet: Packet; readonly dueMs: number }[] = [];
  readonly received: Packet[] = [];
  process: Process | undefined;
  listener: PeerStreamListener | undefined;
  closed = false;
  heldUntilMs = 0;

  constructor(host: string, stream: OpenStream, peer: Socket | string) {
    this.host = host;
    this.stream = stream;
    this.peer = typeof peer === 'string' ? new Socket(peer, stream, this) : peer;
  }
}

const MAX_RETRANSMIT_MS = 200;

/** Streams that behave as TCP does: a broken link loses nothing, and only holds packets back. */
export class SimulatedNetwork {
  readonly #scheduler: Scheduler;
  readonly #random: SeededRandom;
  readonly #latencyMs: number;
  readonly #processes = new Map<string, Process>();
  readonly #unpowered = new Set<string>();
  readonly #cuts = new Set<{ from: readonly string[]; to: readonly string[] }>();
  readonly #blocked = new Set<Socket>();
  readonly #streams = new Set<OpenStream>();
  readonly #witness: Witness | undefined;

  constructor(scheduler: Scheduler, random: SeededRandom, witness?: Witness) {
    this.#witness = witness;
    this.#scheduler = scheduler;
    this.#random = random;
    this.#latencyMs = random.pick([0.3, 1, 3, 10]);
  }

  get streams(): OpenStream[] {
    return [...this.#streams];
  }

  /** Powers the host, and starts a process on it whose input arrives on `clock`. */
  attach(host: string, clock: SimulatedClock): NetworkProcess {
    const process: Process = { clock, acceptors: new Map(), sockets: new Set() };
    this.#processes.set(host, process);
    if (this.#unpowered.delete(host)) this.#retransmit();
    const leave = (abandon: (socket: Socket) => void) => {
      this.#processes.delete(host);
      for (const socket of process.sockets) abandon(socket);
    };
    return {
      port: (address) => ({
        dial: (target, listener) => this.#dial(host, process, target, listener),
        accept: (onStream) => void process.acceptors.set(address, onStream),
      }),
      exit: (how) =>
        leave((socket) => {
          if (how === 'killed') this.#loseTail(socket.peer);
          this.#close(socket);
        }),
      losePower: () => {
        this.#unpowered.add(host);
        leave((socket) => {
          this.#loseTail(socket.peer);
          this.#forget(socket);
        });
      },
    };
  }

  /** Holds what these hosts send to those, in that direction only. Returns what mends it. */
  cut(from: readonly string[], to: readonly string[]): () => void {
    const cut = { from, to };
    this.#cuts.add(cut);
    return () => {
      this.#cuts.delete(cut);
      this.#retransmit();
    };
  }

  #dial(host: string, process: Process, address: string, listener: PeerStreamListener): PeerStream {
    const stream: OpenStream = {
      dialler: host,
      address,
      reset: () => {
        for (const end of [socket, socket.peer]) {
          this.#loseTail(end);
          this.#transmit(end, 'end');
        }
      },
      delay: (toward, durationMs) => {
        const end = toward === 'dialler' ? socket : socket.peer;
        end.heldUntilMs = this.#scheduler.nowMs + durationMs;
        this.#scheduler.after(durationMs, () => this.#arrive(end));
      },
    };
    const socket = new Socket(host, stream, address.slice(0, address.lastIndexOf(':')));
    socket.listener = listener;
    this.#bind(socket, process);
    this.#streams.add(stream);
    this.#transmit(socket.peer, 'open');
    return this.#handle(socket);
  }

  #handle(socket: Socket): PeerStream {
    return {
      send: (...pieces) => {
        if (socket.closed) return;
        const message = Buffer.concat(pieces);
        this.#transmit(socket.peer, message);
        this.#witness?.sent(socket.stream, socket.host, socket.peer.host, message);
      },
      close: () => this.#close(socket),
    };
  }

  #bind(socket: Socket, process: Process): void {
    socket.process = process;
    process.sockets.add(socket);
  }

  #close(socket: Socket): void {
    if (socket.closed) return;
    this.#forget(socket);
    this.#transmit(socket.peer, 'end');
  }

  #forget(socket: Socket): void {
    socket.closed = true;
    socket.process?.sockets.delete(socket);
    this.#streams.delete(socket.stream);
  }

  #loseTail({ inFlight }: Socket): void {
    const end = inFlight.find(({ packet }) => packet === 'end');
    inFlight.length = this.#random.integer(0, inFlight.length);
    if (end) inFlight.push(end);
  }

  #transmit(to: Socket, packet: Packet): void {
    const spike = this.#random.chance(0.01) ? 20 : 1;
    const delayMs = this.#latencyMs * spike * (0.2 + this.#random.fraction());
    to.inFlight.push({ packet, dueMs: this.#scheduler.nowMs + delayMs });
    this.#scheduler.after(delayMs, () => {
      this.#arrive(to);
      return QUIET;
    });
  }

  #retransmit(): void {
    for (const socket of this.#blocked) {
      this.#scheduler.after(MAX_RETRANSMIT_MS * this.#random.fraction() ** 2, () => {
        this.#blocked.delete(socket);
        this.#arrive(socket);
      });
    }
  }

  #isReachable({ host, peer }: Socket): boolean {
    for (const { from, to } of this.#cuts) {
      if (from.includes(peer.host) && to.includes(host)) return false;
    }
    return !this.#unpowered.has(host);
  }

  #arrive(socket: Socket): void {
    const { nowMs } = this.#scheduler;
    if (nowMs < socket.heldUntilMs || this.#blocked.has(socket)) return;
    if (!this.#isReachable(socket)) return void this.#blocked.add(socket);
    while (socket.inFlight[0] && socket.inFlight[0].dueMs <= nowMs) {
      const { packet } = socket.inFlight.shift()!;
      const process = socket.process ?? this.#processes.get(socket.host);
      if (socket.closed || !process) {
        this.#forget(socket);
        if (packet !== 'end') this.#transmit(socket.peer, 'end');
        continue;
      }
      if (!socket.process) this.#bind(socket, process);
      socket.received.push(packet);
      process.clock.after(0, () => this.#deliver(socket));
    }
  }

  #deliver(socket: Socket): void {
    const packet = socket.received.shift();
    if (socket.closed || !packet) return;
    if (packet === 'open') {
      const accept = socket.process?.acceptors.get(socket.stream.address);
      if (accept) socket.listener = accept(this.#handle(socket));
      else this.#close(socket);
    } else if (packet === 'end' || !socket.listener) {
      this.#forget(socket);
      socket.listener?.closed();
    } else {
      this.#witness?.delivered(packet);
      socket.listener.message(packet);
    }
  }
}
