import { failure, unwrap, type Failure } from '../../model/errors.ts';
import type { Operations } from '../../model/operations.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import { clusterHandlers } from './cluster-handlers.ts';
import { encode, type MethodName } from './contract.ts';
import { ConsumeStream } from './groups/consume-stream.ts';
import { groupHandlers } from './groups/handlers.ts';
import { poll } from './groups/poll.ts';
import type { Handlers, SimpleMethodName } from './handler.ts';
import { logHandlers } from './log-handlers.ts';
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
};

/** The public API over a broker's operations, for any transport. */
export class GrpcService {
  readonly #context: ServiceContext;
  readonly #produce: ProduceRunner;
  readonly #calls = new Set<ServedCall>();
  #closed = false;

  constructor(operations: Operations, clock: Clock, logger: Logger) {
    this.#context = { operations, clock, logger, tails: new Tails(operations, clock) };
    this.#produce = new ProduceRunner(this.#context);
  }

  accept(method: MethodName, call: ServerCall): CallHandler {
    const served = this.#serve(method, {
      timeoutMs: call.timeoutMs,
      send: (message) => call.send(message),
      pause: () => call.pause(),
      resume: () => call.resume(),
      end: (reason) => {
        this.#calls.delete(served);
        call.end(reason);
      },
    });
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
    this.#context.tails.close();
  }

  #serve(method: MethodName, call: ServerCall): ServedCall {
    if (method === 'ProduceStream') return new ProduceStream(call, this.#produce, this.#context);
    if (method === 'Consume') return new ConsumeStream(call, this.#context);
    const answer: Serve = async (bytes, emit, over) => {
      try {
        if (method === 'Read') await this.#read(bytes, call.timeoutMs, emit);
        else if (method === 'Poll')
          await emit(await poll(this.#context, bytes, call.timeoutMs, over));
        else if (method === 'Produce') return await this.#produceOnce(bytes, call.timeoutMs, emit);
        else await emit(await this.#answer(method, bytes, call.timeoutMs));
        return undefined;
      } catch (error) {
        const reason = failureOf(error, this.#context.logger);
        return method === 'Read' ? failure(reason.code, reason.message) : reason;
      }
    };
    return new SingleRequestCall(call, answer, method === 'Read' || method === 'Poll');
  }

  #read(bytes: Buffer, timeoutMs: number, emit: Emit): Promise<void> {
    return new ReadStream(this.#context, unwrap(decodeRequest('Read', bytes)), emit).run(timeoutMs);
  }

  async #produceOnce(bytes: Buffer, timeoutMs: number, emit: Emit): Promise<Failure | undefined> {
    const request = unwrap(decodeRequest('Produce', bytes));
    const answer = await new Promise<ProduceResponse | Failure>((resolve, reject) => {
      const answered = (response: ProduceResponse, total?: Failure) => resolve(total ?? response);
      const listener = { refused: resolve, answered, settled() {} };
      this.#produce.run(request, timeoutMs, listener)?.catch(reject);
    });
    if ('ok' in answer) return answer;
    await emit(encode('Produce', 'response', answer));
    return undefined;
  }

  async #answer<Name extends SimpleMethodName>(
    method: Name,
    bytes: Buffer,
    timeoutMs: number,
  ): Promise<Buffer> {
    const request = unwrap(decodeRequest(method, bytes));
    const leftMs = countdown(this.#context.clock, waitWithin(timeoutMs));
    return encode(method, 'response', await handlers[method](request, this.#context, leftMs));
  }
}
