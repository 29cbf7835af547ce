import { X509Certificate } from 'node:crypto';
import { isIP, type Socket } from 'node:net';
import { KeelsonError } from '../../model/errors.ts';
import { checkServerIdentity, connect, type SecureContext, type TLSSocket } from 'node:tls';

export interface DialTls {
  readonly context: SecureContext;
  /** What the certificate must name, if not the host that is dialled. */
  readonly serverName?: string | undefined;
  /** A further check of a certificate that is trusted. It gives its objection. */
  readonly check?: (certificate: X509Certificate) => string | undefined;
}

export function splitAddress(address: string): { host: string; port: number } {
  const [, host = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  return { host, port: Number(port) };
}

/** Starts TLS for HTTP/2. The other end's chain and name are checked, whatever the environment says. */
export function startTls(socket: Socket, address: string, tls: DialTls): TLSSocket {
  const host = tls.serverName || splitAddress(address).host;
  return connect({
    socket,
    host,
    ...(isIP(host) === 0 && { servername: host }),
    secureContext: tls.context,
    rejectUnauthorized: true,
    checkServerIdentity(name, certificate) {
      const objection = tls.check?.(new X509Certificate(certificate.raw));
      return objection
        ? new KeelsonError('TLS_FAILED', objection)
        : checkServerIdentity(name, certificate);
    },
    ALPNProtocols: ['h2'],
  });
}
