import { ANONYMOUS, type Caller, type Gatekeeper } from '../../model/access.ts';
import { failure, unwrap, type Failure } from '../../model/errors.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import { accessHandlers } from './access-handlers.ts';
import { clusterHandlers } from './cluster-handlers.ts';
import { encode, type MethodName } from './contract.ts';
import { ConsumeStream } from './groups/consume-stream.ts';
import { groupHandlers } from './groups/handlers.ts';
import { poll } from './groups/poll.ts';
import type { Handlers, SimpleMethodName } from './handler.ts';
import { logHandlers } from './log-handlers.ts';
import { MeteredCall, type Waiting } from './metered-call.ts';
import { placementHandlers } from './placement-handlers.ts';
import { ProduceStream } from './produce-stream.ts';
import { ProduceRunner, type ProduceResponse } from './produce.ts';
import { ReadStream } from './reading/read-stream.ts';
import { Tails } from './reading/tails.ts';
import {
  countdown,
  decodeRequest,
  failureOf,
  waitWithin,
  type ServiceContext,
} from './requests.ts';
import type { CallHandler, ServedCall, ServerCall } from './server-call.ts';
import { SingleRequestCall, type Serve, type Emit } from './single-request-call.ts';
import { topicHandlers } from './topic-handlers.ts';
import { transactionHandlers } from './transactions/handlers.ts';

const handlers: Handlers = {
  ...logHandlers,
  ...topicHandlers,
  ...groupHandlers,
  ...transactionHandlers,
  ...clusterHandlers,
  ...placementHandlers,
  ...accessHandlers,
};

const bringsRecords = new Set<MethodName>(['Produce', 'ProduceStream', 'Transact']);

const nobody: Caller = { principal: ANONYMOUS, host: '' };

/** The public API over a broker's operations, for any transport. */
export class GrpcService {
  readonly #gatekeeper: Pick<Gatekeeper, 'operationsFor'>;
  readonly #shared: Pick<ServiceContext, 'clock' | 'logger' | 'tails'>;
  readonly #produce = new ProduceRunner();
  readonly #waiting: Waiting = { bytes: 0 };
  readonly #calls = new Set<ServedCall>();
  #closed = false;

  constructor(gatekeeper: Pick<Gatekeeper, 'operationsFor'>, clock: Clock, logger: Logger) {
    this.#gatekeeper = gatekeeper;
    this.#shared = { clock, logger, tails: new Tails(clock) };
  }

  accept(method: MethodName, call: ServerCall, caller = nobody): CallHandler {
    const operations = this.#gatekeeper.operationsFor(caller);
    const { clock, logger, tails } = this.#shared;
    const charge: ServiceContext['charge'] = (rate, bytes) =>
      operations.access.charge(rate, call.clientId ?? '', bytes);
    const shareBytes = () => call.shareBytes ?? Infinity;
    const reserve = (bytes: number) => call.reserve?.(bytes);
    const context = { operations, charge, shareBytes, reserve, clock, logger, tails };
    const serve = (inner: ServerCall) => this.#serve(method, inner, context);
    const tracked: ServerCall = {
      timeoutMs: call.timeoutMs,
      send: (message) => call.send(message),
      pause: () => call.pause(),
      resume: () => call.resume(),
      end: (reason) => {
        this.#calls.delete(served);
        call.end(reason);
      },
    };
    const served = bringsRecords.has(method)
      ? new MeteredCall(tracked, context, this.#waiting, serve)
      : serve(tracked);
    this.#calls.add(served);
    if (this.#closed) served.stop();
    return {
      message: (message) => served.message(message),
      inputEnded: (refusal) => served.inputEnded(refusal),
      drained: () => served.drained(),
      cancelled: () => {
        this.#calls.delete(served);
        served.cancelled();
      },
    };
  }

  /** Refuses new work, and ends each call once what it has started is answered. */
  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.stop();
    this.#shared.tails.close();
  }

  #serve(method: MethodName, call: ServerCall, context: ServiceContext): ServedCall {
    if (method === 'ProduceStream') return new ProduceStream(call, this.#produce, context);
    if (method === 'Consume') return new ConsumeStream(call, context);
    const answer: Serve = async (bytes, emit, over) => {
      try {
        if (method === 'Read') await read(context, bytes, call.timeoutMs, emit);
        else if (method === 'Poll') await emit(await poll(context, bytes, call.timeoutMs, over));
        else if (method === 'Produce')
          return await this.#produceOnce(context, bytes, call.timeoutMs, emit);
        else await emit(await answerOnce(method, context, bytes, call.timeoutMs));
        return undefined;
      } catch (error) {
        const reason = failureOf(error, context.logger);
        return method === 'Read' ? failure(reason.code, reason.message) : reason;
      }
    };
    return new SingleRequestCall(call, answer, method === 'Read' || method === 'Poll');
  }

  async #produceOnce(
    context: ServiceContext,
    bytes: Buffer,
    timeoutMs: number,
    emit: Emit,
  ): Promise<Failure | undefined> {
    const request = unwrap(decodeRequest('Produce', bytes));
    const answer = await new Promise<ProduceResponse | Failure>((resolve, reject) => {
      const answered = (response: ProduceResponse, total?: Failure) => resolve(total ?? response);
      const listener = { refused: resolve, answered, settled() {} };
      this.#produce.run(context, request, timeoutMs, listener)?.catch(reject);
    });
    if ('ok' in answer) return answer;
    await emit(encode('Produce', 'response', answer));
    return undefined;
  }
}

function read(context: ServiceContext, bytes: Buffer, timeoutMs: number, emit: Emit) {
  return new ReadStream(context, unwrap(decodeRequest('Read', bytes)), emit).run(timeoutMs);
}

async function answerOnce<Name extends SimpleMethodName>(
  method: Name,
  context: ServiceContext,
  bytes: Buffer,
  timeoutMs: number,
): Promise<Buffer> {
  const request = unwrap(decodeRequest(method, bytes));
  const leftMs = countdown(context.clock, waitWithin(timeoutMs));
  unwrap(await context.operations.access.whenCurrent(leftMs()));
  return encode(method, 'response', await handlers[method](request, context, leftMs));
}
