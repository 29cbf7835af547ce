import { once } from 'node:events';
import type { Socket } from 'node:net';
import { ChannelCredentials, Client, type experimental } from '@grpc/grpc-js';
import { FLOW_CONTROL_WINDOW_BYTES } from './stream-windows.ts';
import { startTls, type DialTls } from './tls/dial.ts';
import { explainHandshake } from './tls/failures.ts';

export interface GrpcConnection {
  readonly client: Client;
  /** Cuts the connection, whatever its state, and leaves no handle. */
  readonly close: () => void;
  /** What was wrong with the other end's TLS, if that is why it was not made. */
  readonly tlsFault: () => string | undefined;
}

/** A gRPC client with a connection of its own, which is made on first use. */
export function dialGrpc(
  address: string,
  maxMessageBytes: number,
  windowBytes = FLOW_CONTROL_WINDOW_BYTES,
  tls?: DialTls,
): GrpcConnection {
  const credentials = new OwnedConnection(address, tls);
  // Session memory needs no option: grpc-js lifts Node's limit on both sides by default.
  const client = new Client(`dns:///${address}`, credentials, {
    'grpc.max_receive_message_length': maxMessageBytes,
    'grpc.enable_channelz': 0,
    'grpc-node.flow_control_window': windowBytes,
    // A shared subchannel would put votes behind bulk data, and a new dial behind an old backoff.
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
    'grpc.enable_retries': 0,
    'grpc.service_config_disable_resolution': 1,
  });
  const close = () => {
    client.close();
    credentials.destroy();
  };
  return { client, close, tlsFault: () => credentials.tlsFault };
}

/**
 * Credentials that keep hold of their socket. A closed channel only half-closes it, which
 * a frozen peer never completes, and forgets one that was still connecting.
 */
class OwnedConnection extends ChannelCredentials {
  tlsFault: string | undefined;
  readonly #address: string;
  readonly #tls: DialTls | undefined;
  readonly #sockets: Socket[] = [];
  #destroyed = false;

  constructor(address: string, tls: DialTls | undefined) {
    super();
    this.#address = address;
    this.#tls = tls;
  }

  destroy(): void {
    this.#destroyed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  override _isSecure(): boolean {
    return this.#tls !== undefined;
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(
    ...target: Parameters<ChannelCredentials['_createSecureConnector']>
  ): experimental.SecureConnector {
    const plain = ChannelCredentials.createInsecure()._createSecureConnector(...target);
    return {
      ...plain,
      connect: (socket) => {
        this.#sockets.push(socket);
        if (this.#destroyed) socket.destroy();
        return this.#tls && !socket.destroyed
          ? this.#secure(socket, this.#tls)
          : plain.connect(socket);
      },
    };
  }

  async #secure(plain: Socket, tls: DialTls): Promise<experimental.SecureConnectResult> {
    const socket = startTls(plain, this.#address, tls).on('error', () => {});
    this.#sockets.unshift(socket);
    try {
      await once(socket, 'secureConnect');
    } catch (error) {
      this.tlsFault = explainHandshake(this.#address, error as Error);
      throw error;
    }
    return { socket, secure: true };
  }
}
