import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { checkSameSite } from '../../api/http/other-sites.ts';
import { sendText } from '../../api/http/route.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Course } from './course.ts';
import { pageOf } from './page.ts';
import { parseQuery } from './run.ts';

export interface LabServer {
  readonly url: string;
  close(): Promise<void>;
}

const HOST = '127.0.0.1';
/** A game of free play is all in its link. */
const MAX_HEADER_BYTES = 128 * 1024;
const MAX_WAITING_RUNS = 8;

/** Serves the viewer and its runs on loopback. Port 0 is any that is free. */
export async function serveLab(course: Course, port: number): Promise<LabServer> {
  const page = await pageOf();
  let waiting = 0;
  let last: Promise<unknown> = Promise.resolve();

  /** A simulation takes every unhandled rejection for its own, so two must not overlap. */
  function inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    if (waiting >= MAX_WAITING_RUNS)
      throw new KeelsonError('OVERLOADED', 'Too many runs are waiting.');
    waiting++;
    const turn = last.then(work).finally(() => waiting--);
    last = turn.catch(() => {});
    return turn;
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeader('x-content-type-options', 'nosniff');
    response.setHeader('x-frame-options', 'DENY');
    response.setHeader('cache-control', 'no-store');
    const refusal = checkSameSite(request, []);
    if (refusal) return sendText(response, 403, refusal);
    if (request.method !== 'GET') return sendText(response, 405, 'The lab takes only GET.');
    const url = URL.parse(`http://lab${request.url}`);
    const query = parseQuery(new URLSearchParams(url?.search));
    const send = (type: string, body: string, headers = {}) =>
      void response
        .writeHead(200, { 'content-type': `${type}; charset=utf-8`, ...headers })
        .end(body);
    switch (url?.pathname) {
      case '/':
        return send('text/html', page);
      case '/catalog':
        return send('application/json', JSON.stringify(await course.catalog()));
      case '/run':
        return send('application/json', JSON.stringify(await inTurn(() => course.run(query))));
      case '/export': {
        const exported = await inTurn(() => course.export(query));
        return send('text/html', exported, { 'content-disposition': 'attachment' });
      }
      default:
        return sendText(response, 404, 'There is no such page.');
    }
  }

  const server = createServer({ maxHeaderSize: MAX_HEADER_BYTES }, (request, response) => {
    serve(request, response).catch((error: unknown) => {
      if (!(error instanceof KeelsonError)) return sendText(response, 500, String(error));
      sendText(response, error.code === 'OVERLOADED' ? 503 : 400, error.message);
    });
  });
  await once(server.listen(port, HOST), 'listening');
  return {
    url: `http://${HOST}:${(server.address() as AddressInfo).port}/`,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
