/**
 * `POST /api/NAME` takes a JSON request and gives a `Result` as JSON. As in gRPC, a refusal is an
 * answer like any other, with status 200.
 */
import type { IncomingMessage } from 'node:http';
import { KeelsonError, success, type Result } from '../../../model/errors.ts';
import { failureOf } from '../../grpc/requests.ts';
import { sendText, type Exchange, type Route } from '../route.ts';
import { calls } from './calls.ts';
import { Sessions } from './sessions.ts';

/** Room for a record of the default `max.message.bytes`, in base64. */
const MAX_REQUEST_BYTES = 2 * 1024 * 1024;

const sessions = new Sessions();

export const gateway: Route = async (exchange) => {
  const { request, response, url, logger } = exchange;
  const name = url.pathname.slice('/api/'.length);
  if (!Object.hasOwn(calls, name) && name !== 'signIn' && name !== 'signOut') {
    return sendText(response, 404, 'There is no such call.');
  }
  if (request.method !== 'POST')
    return sendText(response.setHeader('allow', 'POST'), 405, 'A call must be a POST.');
  // A second guard against other sites: a browser asks leave to send this type, and gets none.
  if (request.headers['content-type']?.split(';')[0] !== 'application/json') {
    return sendText(response, 415, 'A call must be application/json.');
  }
  const result: Result<unknown> = await answer(name, exchange).then(success, (error) =>
    failureOf(error, logger),
  );
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(result));
};

async function answer(name: string, exchange: Exchange): Promise<unknown> {
  const { request, clock, logger } = exchange;
  const { headers } = request;
  const token = String(headers['x-keelson-session'] ?? '');
  if (name === 'signOut') return sessions.close(token);
  if (token) headers.authorization ??= sessions.authorizationOf(token, clock.monotonicMs());
  const operations = await exchange.operations().catch((error: unknown) => {
    // An old password would otherwise count as a guess at every call.
    if (error instanceof KeelsonError && error.code === 'UNAUTHENTICATED') sessions.close(token);
    throw error;
  });
  if (name !== 'signIn') {
    const body = await readJson(request);
    return calls[name as keyof typeof calls](body as never, { operations, clock, logger });
  }
  if (headers.authorization && !token)
    return sessions.open(
      operations.access.caller.principal,
      headers.authorization,
      clock.monotonicMs(),
    );
  throw new KeelsonError('UNAUTHENTICATED', 'Give a user name and a password.');
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    // What is past the limit is read and dropped, since a browser hears no answer until it has sent all.
    for await (const chunk of request as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) <= MAX_REQUEST_BYTES) chunks.push(chunk);
    }
    if (bytes <= MAX_REQUEST_BYTES) return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new KeelsonError('INVALID_REQUEST', 'The request is not whole, valid JSON.');
  }
  const message = `The request has ${bytes} bytes, and the console’s limit is ${MAX_REQUEST_BYTES}.`;
  throw new KeelsonError('REQUEST_TOO_LARGE', message);
}
