import { isErrorCode, KeelsonError } from '../../model/errors.ts';
import type { History, Operation, Request } from '../history.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';

/** A client of any system, whose operations go into the history. */
export class Recorder {
  readonly name: string;
  readonly history: History;
  readonly random: SeededRandom;

  constructor(name: string, history: History, random: SeededRandom) {
    this.name = name;
    this.history = history;
    this.random = random;
  }

  /** For a step that no checker follows, and that does not count as work. */
  async call<Value>(method: string, action: Promise<Value>): Promise<Value | KeelsonError> {
    const operation = this.history.invoke(this.name, { type: 'call', method });
    const result = await orRefusal(action);
    if (result instanceof KeelsonError) this.history.fail(operation, result);
    else this.history.end(operation);
    return result;
  }

  /** Gives operations that succeed or fail together the outcome of `action`, which it returns. */
  async settle<Value>(operations: readonly Operation[], action: Promise<Value>) {
    const result = await orRefusal(action);
    for (const operation of operations) {
      if (result instanceof KeelsonError) this.history.fail(operation, result);
      else this.history.succeed(operation);
    }
    return result;
  }

  /** Notes the invocation of `action`, and its result or failure. */
  async attempt<const Given extends Request>(
    request: Given,
    action: () => Promise<Partial<Operation<Given['type']>> | void>,
  ): Promise<Operation<Given['type']>> {
    const operation = this.history.invoke(this.name, request);
    const result = await orRefusal(action());
    if (result instanceof KeelsonError) this.history.fail(operation, result);
    else this.history.succeed(operation, result ?? {});
    return operation;
  }
}

/** Any other error is a bug, and fails the run. */
export const orRefusal = <Value>(call: Promise<Value>): Promise<Value | KeelsonError> =>
  call.catch((error: unknown) => {
    if (error instanceof KeelsonError) return error;
    throw error;
  });

/** The operation if it succeeded. Otherwise its error is thrown again. */
export function resultOf<Done extends Operation>(operation: Done): Done {
  const { outcome, code = '', message = '' } = operation;
  if (outcome === 'ok') return operation;
  throw new KeelsonError(isErrorCode(code) ? code : 'INTERNAL', message, outcome);
}
