import type { Socket } from 'node:net';
import { ChannelCredentials, Client, type experimental } from '@grpc/grpc-js';
import { FLOW_CONTROL_WINDOW_BYTES } from './grpc-socket-server.ts';

export interface GrpcConnection {
  readonly client: Client;
  /** Cuts the connection, whatever its state, and leaves no handle. */
  readonly close: () => void;
}

/** A gRPC client with a connection of its own, which is made on first use. */
export function dialGrpc(
  address: string,
  maxMessageBytes: number,
  windowBytes = FLOW_CONTROL_WINDOW_BYTES,
): GrpcConnection {
  const credentials = new OwnedConnection();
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
  return { client, close };
}

/**
 * Plaintext credentials that keep hold of their socket. A closed channel only half-closes it, which
 * a frozen peer never completes, and forgets one that was still connecting.
 */
class OwnedConnection extends ChannelCredentials {
  readonly #sockets: Socket[] = [];
  #destroyed = false;

  destroy(): void {
    this.#destroyed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  override _isSecure(): boolean {
    return false;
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
        return plain.connect(socket);
      },
    };
  }
}
