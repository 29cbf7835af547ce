/** How a client knows the nodes, and says who it is. */
import { createSecureContext } from 'node:tls';
import { KeelsonError } from '../model/errors.ts';
import type { DialTls } from '../platform/tls/dial.ts';
import { authoritiesOf, identityOf, outOfDate, type PemSource } from '../platform/tls/pem.ts';

/** Certificates and keys are PEM text, not the names of files. */
export interface TlsOptions {
  /** The authorities that sign the nodes' certificates. By default, those that Node trusts. */
  readonly ca?: string | Uint8Array | undefined;
  /** The client's own certificate, for mutual TLS. */
  readonly cert?: string | Uint8Array | undefined;
  /** Its private key, unless that is in `cert`. */
  readonly key?: string | Uint8Array | undefined;
  readonly keyPassword?: string | undefined;
  /** The name that every node's certificate must carry, in place of the host that is dialled. */
  readonly serverName?: string | undefined;
}

export interface SecurityOptions {
  readonly tls?: boolean | TlsOptions | undefined;
  /** A user and password turn TLS on, and are never sent without it. */
  readonly user?: string | undefined;
  readonly password?: string | undefined;
}

export interface Security {
  readonly tls: DialTls | undefined;
  /** The value of that header. */
  readonly authorization: string | undefined;
}

const invalid = (message: string) => new KeelsonError('INVALID_REQUEST', message);

export function securityOf({
  user,
  password,
  tls = user !== undefined,
}: SecurityOptions): Security {
  if ((user === undefined) !== (password === undefined)) {
    throw invalid('A user and a password must be given together.');
  }
  if (user?.includes(':')) throw invalid('A user whose name has a colon cannot sign in over gRPC.');
  if (user !== undefined && !tls) throw invalid('A password is only sent over TLS.');
  return {
    tls: tls ? tlsOf(tls === true ? {} : tls) : undefined,
    authorization:
      user === undefined
        ? undefined
        : `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`,
  };
}

function tlsOf({ ca, cert, key = cert, keyPassword, serverName }: TlsOptions): DialTls {
  if (cert === undefined && key !== undefined) throw invalid('A client key needs its certificate.');
  const source = (name: string, content: PemSource['content'] = '') => ({ name, content });
  const identity =
    cert === undefined
      ? undefined
      : identityOf(
          source('The client certificate', cert),
          source('The client key', key),
          keyPassword,
        );
  const fault = identity && outOfDate(identity.certificate);
  if (fault) throw new KeelsonError('UNAUTHENTICATED', `The client certificate ${fault}.`);
  const context = createSecureContext({
    ...(ca !== undefined && { ca: authoritiesOf(source('The CA', ca)) }),
    ...(identity && { cert: identity.cert, key: identity.key }),
  });
  return { context, serverName };
}
