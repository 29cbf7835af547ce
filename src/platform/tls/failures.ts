/** OpenSSL's codes, in words that say which thing is wrong. */

const UNTRUSTED = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|SIGNATURE_FAILURE|UNTRUSTED/;

export const isUntrusted = (code: string): boolean => UNTRUSTED.test(code);

/** Completes "The certificate …", for one of OpenSSL's verification codes. */
export function certificateFault(code: string): string {
  if (code === 'CERT_HAS_EXPIRED') return 'has expired';
  if (code === 'CERT_NOT_YET_VALID') return 'is not valid yet';
  if (code === 'INVALID_PURPOSE') return 'was not issued for this use (see its extended key usage)';
  if (isUntrusted(code)) return 'is untrusted: no trusted authority has signed it';
  return `was refused (${code})`;
}

/** What the end that dialled can say. Undefined if the connection merely broke. */
export function explainHandshake(address: string, error: Error): string | undefined {
  const { code = '', syscall, host, cert } = error as HandshakeError;
  if (code === 'TLS_FAILED') return error.message;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    const names = cert?.subjectaltname?.replaceAll(/DNS:|IP Address:/g, '') ?? 'no host';
    return `The certificate of ${address} has the wrong name: it is for ${names}, not for ${host}.`;
  }
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code)) {
    return `${address} does not speak TLS.`;
  }
  if (code.startsWith('ERR_SSL_')) return `The TLS handshake with ${address} failed (${code}).`;
  if (syscall || code === '' || /^(ECONN|ERR_)/.test(code)) return undefined;
  return `The certificate of ${address} ${certificateFault(code)}.`;
}

interface HandshakeError extends NodeJS.ErrnoException {
  readonly host?: string;
  readonly cert?: { readonly subjectaltname?: string };
}
