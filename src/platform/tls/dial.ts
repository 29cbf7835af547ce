import { isIP, type Socket } from 'node:net';
import { connect, type SecureContext, type TLSSocket } from 'node:tls';

export interface DialTls {
  readonly context: SecureContext;
  /** What the certificate must name, if not the host that is dialled. */
  readonly serverName?: string | undefined;
}

export function splitAddress(address: string): { host: string; port: number } {
  const [, host = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  return { host, port: Number(port) };
}

/** Starts TLS for HTTP/2. The other end's chain and name are checked, whatever the environment says. */
export function startTls(socket: Socket, address: string, tls: DialTls): TLSSocket {
  const host = tls.serverName ?? splitAddress(address).host;
  return connect({
    socket,
    host,
    ...(isIP(host) === 0 && { servername: host }),
    secureContext: tls.context,
    rejectUnauthorized: true,
    ALPNProtocols: ['h2'],
  });
}
