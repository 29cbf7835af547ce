/** Keeps a page of another site from using a server through the user's browser. */
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { TLSSocket } from 'node:tls';
import { quote } from '../../model/ids.ts';

/** Why the request is refused, if it is. `hostNames` are the names that the server goes by. */
export function checkSameSite(
  { headers, method, socket }: IncomingMessage,
  hostNames: readonly string[],
): string | undefined {
  const host = headers.host?.toLowerCase() ?? '';
  const name = host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  // Another site can point a name of its own at this address, but has no certificate for it.
  const isOwnName =
    socket instanceof TLSSocket ||
    isIP(name) !== 0 ||
    name === 'localhost' ||
    hostNames.some((own) => own.toLowerCase() === name);
  if (!isOwnName) return `This server does not go by the name ${quote(name)}.`;

  const { origin, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = headers;
  const isOwnOrigin = origin === undefined || URL.parse(origin)?.host === host;
  const followsLink = method === 'GET' && destination === 'document';
  if (isOwnOrigin && (site === 'none' || site === 'same-origin' || followsLink)) return undefined;
  return 'Pages of other sites may not use this server.';
}
