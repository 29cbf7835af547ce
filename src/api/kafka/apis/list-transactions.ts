/** ListTransactions, of those that this broker coordinates. */
import { errorTable } from '../../../model/errors.ts';
import { nextTurn } from '../../../model/in-slices.ts';
import { compilePattern } from '../../../model/pattern.ts';
import { kafkaError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { ListTransactions } from '../messages/transactions.ts';

/** All that Kafka has. No transaction here is ever in the last two. */
const states = new Set<string>([
  'Empty',
  'Ongoing',
  'PrepareCommit',
  'PrepareAbort',
  'CompleteCommit',
  'CompleteAbort',
  'Dead',
  'PrepareEpochFence',
]);

/** The costliest pattern takes about a thousand steps for each character. */
const CHARACTERS_PER_TURN = 500;

export const listTransactions = answering(
  ListTransactions,
  async (request, { operations, clock }) => {
    const { stateFilters, producerIdFilters, durationFilter, transactionalIdPattern } = request;
    const pattern = transactionalIdPattern ? compilePattern(transactionalIdPattern) : undefined;
    if (pattern?.ok === false) return { errorCode: errorTable[pattern.code].kafka };
    const result = await operations.transactions.list(HERE);
    // This broker was asked by name, so the client has no coordinator to look up.
    if (!result.ok) return { errorCode: kafkaError.COORDINATOR_LOAD_IN_PROGRESS };
    const [wantedStates, wantedIds] = [new Set(stateFilters), new Set(producerIdFilters)];
    const transactionStates = [];
    let characters = 0;
    for (const { transactionalId, state, producer, startedMs } of result.value) {
      if (wantedStates.size > 0 && !wantedStates.has(state)) continue;
      if (wantedIds.size > 0 && !wantedIds.has(producer.id)) continue;
      if (durationFilter >= 0 && clock.now() - startedMs <= durationFilter) continue;
      if (pattern && (characters += transactionalId.length) > CHARACTERS_PER_TURN) {
        characters = 0;
        await nextTurn(clock);
      }
      if (pattern && !pattern.value.matches(transactionalId)) continue;
      transactionStates.push({ transactionalId, producerId: producer.id, transactionState: state });
    }
    return {
      unknownStateFilters: [...wantedStates].filter((state) => !states.has(state)),
      transactionStates,
    };
  },
);
