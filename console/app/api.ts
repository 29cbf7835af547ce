/** The page's end of the gateway, and what it has learned of the connection. */
import type { calls } from '../../src/api/http/console/calls.ts';
import { failure, type Result } from '../../src/model/errors.ts';
import { Store } from './store.ts';

type Calls = typeof calls;
export type CallName = keyof Calls;
export type Request<Name extends CallName> = Parameters<Calls[Name]>[0];
export type Answer<Name extends CallName> = Awaited<ReturnType<Calls[Name]>>;

const SESSION_KEY = 'keelson.session';
const READ_TIMEOUT_MS = 8000;
const CHANGE_TIMEOUT_MS = 20_000;

export const connection = new Store<'up' | 'lost' | 'signedOut'>('up');

/** Rises with each change that this page makes, so that every view asks again at once. */
export const changeCount = new Store(0);

export const refresh = (): void => changeCount.set(changeCount.value + 1);

export const unreachable = failure(
  'UNAVAILABLE',
  'The node that serves this page does not answer.',
  'unknown',
);

export const hasSession = (): boolean => localStorage.getItem(SESSION_KEY) !== null;

export const toBase64 = (bytes: Uint8Array): string =>
  btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));

async function post<Value>(
  name: string,
  request: object,
  signal: AbortSignal,
  headers: Record<string, string>,
): Promise<Result<Value>> {
  try {
    const response = await fetch(`api/${name}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify(request),
      signal,
    });
    if (response.ok) return (await response.json()) as Result<Value>;
    // A proxy speaks for a node that it cannot reach.
    return response.status >= 502 ? unreachable : failure('INVALID_REQUEST', await response.text());
  } catch {
    return unreachable;
  }
}

const sessionHeader = () => ({ 'x-keelson-session': localStorage.getItem(SESSION_KEY) ?? '' });

async function call<Name extends CallName>(
  name: Name,
  request: Request<Name>,
  timeoutMs: number,
  unwanted?: AbortSignal,
) {
  const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(unwanted ? [unwanted] : [])]);
  const result = await post<Answer<Name>>(name, request, signal, sessionHeader());
  if (unwanted?.aborted || connection.value === 'signedOut') return result;
  const isSignedOut = !result.ok && result.code === 'UNAUTHENTICATED';
  connection.set(isSignedOut ? 'signedOut' : result === unreachable ? 'lost' : 'up');
  return result;
}

export const read = <Name extends CallName>(
  name: Name,
  request: Request<Name>,
  unwanted?: AbortSignal,
) => call(name, request, READ_TIMEOUT_MS, unwanted);

export async function change<Name extends CallName>(name: Name, request: Request<Name>) {
  const result = await call(name, request, CHANGE_TIMEOUT_MS);
  refresh();
  return result;
}

/** The password is sent once, and only the token that comes back is kept. */
export async function signIn(user: string, password: string): Promise<Result<string>> {
  const authorization = `Basic ${toBase64(new TextEncoder().encode(`${user}:${password}`))}`;
  const result = await post<string>('signIn', {}, AbortSignal.timeout(CHANGE_TIMEOUT_MS), {
    authorization,
  });
  if (!result.ok) return { ...result, outcome: 'failed' };
  localStorage.setItem(SESSION_KEY, result.value);
  connection.set('up');
  return result;
}

export async function signOut(): Promise<void> {
  const header = sessionHeader();
  localStorage.removeItem(SESSION_KEY);
  await post('signOut', {}, AbortSignal.timeout(READ_TIMEOUT_MS), header);
  // Nothing that this user was shown stays in the page's memory.
  location.reload();
}
