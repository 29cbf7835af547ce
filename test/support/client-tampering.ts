import { Client } from '../../src/client/index.ts';
import { failure } from '../../src/model/errors.ts';

/** A client whose calls pass through `tamper`, which may return another listener for them. */
export function tamperedClient(cluster, tamper, options = {}) {
  const { transport, ...host } = cluster.clientHost();
  const call = (address, method, listener, timeoutMs) =>
    transport.call(address, method, tamper(method, listener, address) ?? listener, timeoutMs);
  return new Client({ ...host, ...options, transport: { call, close() {} } });
}

export const losingReplies = (listener) => {
  let lost = false;
  const lose = () => {
    if (!lost) listener.closed(failure('UNAVAILABLE', 'The connection broke.', 'unknown'));
    lost = true;
  };
  return { message: lose, closed: lose };
};

/** A client in a process of its own, which `clock.kill()` ends and `clock.pause()` freezes. */
export function clientProcess(cluster, options = {}) {
  const host = cluster.clientHost();
  return { ...host, client: new Client({ ...host, ...options }) };
}
