import { failure, success, type Failure, type Reply, type Result } from '../model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../model/internal-topics.ts';
import type { TransactionRequest } from '../model/transaction-operations.ts';
import { answers, commands, type Answer, type Command } from '../transactions/commands.ts';
import { failureOf } from '../transactions/outcomes.ts';
import type { Coordinators } from './coordinators.ts';

/** What a string of Kafka's protocol can hold. */
const MAX_ID_BYTES = 32_767;

type Routing = Omit<TransactionRequest, 'transactionalId'>;

function checkTransactionalId(id: string): Failure | undefined {
  const bytes = Buffer.byteLength(id);
  if (bytes > 0 && bytes <= MAX_ID_BYTES) return undefined;
  const message = `A transactional id must have 1 to ${MAX_ID_BYTES} bytes.`;
  return failure('INVALID_REQUEST', message);
}

const decode = (bytes: Buffer) => answers.decode(bytes) as Answer;

function* decodeEach(all: readonly Buffer[]): Iterable<Answer> {
  for (const bytes of all) yield decode(bytes);
}

/** A node's way to the transaction coordinators. Every command is safe to repeat. */
export class TransactionCalls {
  readonly #coordinators: Coordinators;

  constructor(coordinators: Coordinators) {
    this.#coordinators = coordinators;
  }

  send(command: Command, { timeoutMs, forward }: Routing, reply: Reply<Answer>): void {
    const key = command.transactionalId;
    const malformed = checkTransactionalId(key);
    if (malformed) return reply(malformed);
    const bytes = commands.encode(command);
    this.#coordinators.call(
      { topic: TRANSACTIONS_TOPIC, key, command: bytes, timeoutMs, forward, repeatable: true },
      (result) => {
        if (!result.ok) return reply(result);
        const answer = decode(result.value);
        reply(answer.cause ? failureOf(answer.cause) : success(answer));
      },
    );
  }

  /** Each coordinator's answer is decoded only when it is reached. */
  async list({ timeoutMs, forward }: Routing): Promise<Result<Iterable<Answer>>> {
    const command = commands.encode({ kind: 'list', transactionalId: '' });
    const topic = TRANSACTIONS_TOPIC;
    const result = await this.#coordinators.callEach({ topic, command, timeoutMs, forward });
    return result.ok ? success(decodeEach(result.value)) : result;
  }
}
