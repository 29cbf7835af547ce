import { failure, success, type Failure, type Reply, type Result } from '../model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../model/internal-topics.ts';
import type {
  ListTransactions,
  TransactionDescription,
  TransactionRequest,
} from '../model/transaction-operations.ts';
import {
  answers,
  commands,
  type Answer,
  type Command,
  type Description,
} from '../transactions/commands.ts';
import { partitionsOf } from '../transactions/enrolment.ts';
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

export const described = (description: Description): TransactionDescription => {
  const { transactionalId, state, producer, transactionTimeoutMs, startedMs, topics } = description;
  const partitions = partitionsOf(topics);
  return { transactionalId, state, producer, transactionTimeoutMs, startedMs, partitions };
};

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

  list({
    timeoutMs,
    forward,
    onlyOpen,
  }: ListTransactions): Promise<Result<TransactionDescription[]>> {
    const command = commands.encode({ kind: 'list', transactionalId: '', onlyOpen });
    return this.#coordinators.list(
      { topic: TRANSACTIONS_TOPIC, command, timeoutMs, forward },
      {
        decode: (answer) => decode(answer).descriptions.map(described),
        keyOf: ({ transactionalId }) => transactionalId,
      },
    );
  }
}
