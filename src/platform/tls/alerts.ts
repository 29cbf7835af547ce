/**
 * Tells a client in TLS's own terms why its certificate is refused. Node lets every handshake
 * finish before it looks at the certificate and has no call that sends an alert, so the record is made here.
 */
import { createCipheriv, createHmac, type CipherGCMTypes } from 'node:crypto';
import type { Server, TLSSocket } from 'node:tls';
import { isUntrusted } from './failures.ts';

/** RFC 8446, section 6. */
const alerts = {
  handshakeFailure: 40,
  badCertificate: 42,
  unsupportedCertificate: 43,
  certificateExpired: 45,
  unknownCa: 48,
  certificateRequired: 116,
};
const FATAL = 2;
const ALERT_RECORD = 21;
const SEALED_RECORD = 23;
const IV_BYTES = 12;
const TAG_BYTES = 16;

const suites: Partial<Record<string, { cipher: string; keyBytes: number; hash: string }>> = {
  TLS_AES_128_GCM_SHA256: { cipher: 'aes-128-gcm', keyBytes: 16, hash: 'sha256' },
  TLS_AES_256_GCM_SHA384: { cipher: 'aes-256-gcm', keyBytes: 32, hash: 'sha384' },
  TLS_CHACHA20_POLY1305_SHA256: { cipher: 'chacha20-poly1305', keyBytes: 32, hash: 'sha256' },
};

const headerOf = (type: number, length: number) => Buffer.of(type, 3, 3, 0, length);

/**
 * Gives the record that refuses a socket of this server. It is valid only if it is written beneath
 * TLS during `secureConnection`, before OpenSSL's last flight: TLS 1.2 has not yet turned its
 * cipher on, and TLS 1.3 has sealed nothing under its new key.
 */
export function refusalsOf(server: Server): (socket: TLSSocket) => Buffer {
  const secrets = new WeakMap<TLSSocket, Buffer>();
  server.on('keylog', (line, socket) => {
    const [label, , secret = ''] = String(line).trim().split(' ');
    if (label === 'SERVER_TRAFFIC_SECRET_0') secrets.set(socket, Buffer.from(secret, 'hex'));
  });
  return (socket) => {
    const alert = Buffer.of(FATAL, alertFor(socket));
    const secret = secrets.get(socket);
    if (secret) return sealFirst(alert, secret, socket.getCipher().standardName);
    return Buffer.concat([headerOf(ALERT_RECORD, alert.length), alert]);
  };
}

function alertFor(socket: TLSSocket): number {
  if (!socket.getPeerX509Certificate()) {
    const isModern = socket.getProtocol() === 'TLSv1.3';
    return isModern ? alerts.certificateRequired : alerts.handshakeFailure;
  }
  const code = String(socket.authorizationError);
  if (code === 'CERT_HAS_EXPIRED') return alerts.certificateExpired;
  if (code === 'INVALID_PURPOSE') return alerts.unsupportedCertificate;
  return isUntrusted(code) ? alerts.unknownCa : alerts.badCertificate;
}

/** RFC 8446, sections 5.2 and 7.3, for sequence number 0. Empty for a CCM suite. */
function sealFirst(alert: Buffer, secret: Buffer, suiteName: string): Buffer {
  const suite = suites[suiteName];
  if (!suite) return Buffer.alloc(0);
  const expand = (label: string, bytes: number) =>
    createHmac(suite.hash, secret)
      .update(Buffer.of(0, bytes, label.length))
      .update(label)
      .update(Buffer.of(0, 1))
      .digest()
      .subarray(0, bytes);
  const content = Buffer.of(...alert, ALERT_RECORD);
  const header = headerOf(SEALED_RECORD, content.length + TAG_BYTES);
  const cipher = createCipheriv(
    suite.cipher as CipherGCMTypes,
    expand('tls13 key', suite.keyBytes),
    expand('tls13 iv', IV_BYTES),
    { authTagLength: TAG_BYTES },
  ).setAAD(header);
  return Buffer.concat([header, cipher.update(content), cipher.final(), cipher.getAuthTag()]);
}
