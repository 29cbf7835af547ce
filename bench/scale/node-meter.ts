/** What one simulated node sends to its peers and hears from them. */
import type { Ports, PeerStream, PeerStreamListener } from '../../src/platform/ports.ts';

export interface Usage {
  sentMessages: number;
  sentBytes: number;
  receivedMessages: number;
  receivedBytes: number;
}

const nothing = (): Usage => ({
  sentMessages: 0,
  sentBytes: 0,
  receivedMessages: 0,
  receivedBytes: 0,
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
    const { network } = ports;
    return {
      ...ports,
      network: {
        dial: (address, listener) => this.#stream(network.dial(address, this.#listener(listener))),
        accept: (onStream) =>
          network.accept((stream) => this.#listener(onStream(this.#stream(stream)))),
      },
    };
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
        listener.message(message);
      },
      closed: () => listener.closed(),
    };
  }
}
