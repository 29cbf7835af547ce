import { actorCalls } from './actor-calls.ts';
import { clusterCalls } from './cluster-calls.ts';
import { groupCalls } from './group-calls.ts';
import { nameCalls } from './name-calls.ts';
import { recordCalls } from './record-calls.ts';
import { topicCalls } from './topic-calls.ts';
import { transactionCalls } from './transaction-calls.ts';

/** All that the console's pages may ask. They take their types from here. */
export const calls = {
  ...clusterCalls,
  ...topicCalls,
  ...recordCalls,
  ...groupCalls,
  ...transactionCalls,
  ...actorCalls,
  ...nameCalls,
};
