import { connect } from 'node:net';
import { connect as connectTls, type SecureContext } from 'node:tls';
import { REQUEST_TIMEOUT_MS, type Connection } from './protocol.ts';

type Receiver = (bytes: Buffer) => void;

const NOTHING = Buffer.alloc(0);

/** Every socket reads into this, so what a receiver is given lasts only until it returns. */
const readBuffer = Buffer.allocUnsafe(1024 * 1024);

/** Cuts a stream into frames, each with its header. */
export function framing(
  headerBytes: number,
  bodyBytesAt: (bytes: Buffer, at: number) => number,
  receive: Receiver,
): Receiver {
  let rest = NOTHING;
  return (chunk) => {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    let at = 0;
    while (at + headerBytes <= bytes.length) {
      const end = at + headerBytes + bodyBytesAt(bytes, at);
      if (end > bytes.length) break;
      receive(bytes.subarray(at, end));
      at = end;
    }
    rest = at < bytes.length ? Buffer.from(bytes.subarray(at)) : NOTHING;
  };
}

/** It fails if the receiver throws, or the broker hangs up or stays silent. */
export function openSocket(
  address: string,
  secureContext: SecureContext | undefined,
  receive: Receiver,
  failed: (error: Error) => void,
): Connection {
  const [host, port] = address.split(':');
  let heard = false;
  const callback = (byteCount: number) => {
    heard = true;
    try {
      receive(readBuffer.subarray(0, byteCount));
    } catch (error) {
      socket.destroy(error as Error);
    }
    return true;
  };
  const onread = { buffer: readBuffer, callback };
  const options = { host, port: Number(port), onread };
  const socket = secureContext
    ? connectTls({ ...options, secureContext, ALPNProtocols: ['h2'] })
    : connect(options);
  socket.setNoDelay();
  // The socket's own timeout would be rescheduled on every read and write.
  const watchdog = setInterval(() => {
    if (!heard) socket.destroy(new Error(`${address} does not answer.`));
    heard = false;
  }, REQUEST_TIMEOUT_MS);
  socket.on('close', () => clearInterval(watchdog));
  socket.on('error', failed).on('end', () => failed(new Error(`${address} hung up.`)));
  return { send: (bytes) => void socket.write(bytes), close: () => void socket.destroy() };
}
