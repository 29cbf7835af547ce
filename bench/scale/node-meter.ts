/** What one simulated node sends to its peers and hears from them, and how long its code really runs. */
import type { Ports, PeerStream, PeerStreamListener } from '../../src/platform/ports.ts';

export interface Usage {
  sentMessages: number;
  sentBytes: number;
  receivedMessages: number;
  receivedBytes: number;
  /** In the callbacks of its timers and streams, which leaves out storage and the kernel. */
  busyMs: number;
}

const nothing = (): Usage => ({
  sentMessages: 0,
  sentBytes: 0,
  receivedMessages: 0,
  receivedBytes: 0,
  busyMs: 0,
});

export class NodeMeter {
  #usage = nothing();

  /** Since the last call. */
  take(): Usage {
    const usage = this.#usage;
    this.#usage = nothing();
    return usage;
  }

  wrap(ports: Ports): Ports {
    const { clock, network } = ports;
    return {
      ...ports,
      clock: {
        ...clock,
        setTimeout: (callback, delayMs) => clock.setTimeout(() => this.#time(callback), delayMs),
        defer: (callback) => clock.defer(() => this.#time(callback)),
      },
      network: {
        dial: (address, listener) => this.#stream(network.dial(address, this.#listener(listener))),
        accept: (onStream) =>
          network.accept((stream) => this.#listener(onStream(this.#stream(stream)))),
      },
    };
  }

  #time(work: () => void): void {
    const startMs = performance.now();
    work();
    this.#usage.busyMs += performance.now() - startMs;
  }

  #stream(stream: PeerStream): PeerStream {
    return {
      send: (...pieces) => {
        this.#usage.sentMessages++;
        for (const { length } of pieces) this.#usage.sentBytes += length;
        stream.send(...pieces);
      },
      close: () => stream.close(),
    };
  }

  #listener(listener: PeerStreamListener): PeerStreamListener {
    return {
      message: (message) => {
        this.#usage.receivedMessages++;
        this.#usage.receivedBytes += message.length;
        this.#time(() => listener.message(message));
      },
      closed: () => this.#time(() => listener.closed()),
    };
  }
}
