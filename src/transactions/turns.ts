/**
 * A turn counts the transactions of one transactional id. Markers carry it, and so does a
 * coordinator's word that a write may go ahead. So a partition can tell that either is stale, even
 * under Kafka's first protocol, where many transactions share an epoch.
 */
import { NO_TURN } from '../model/markers.ts';

const TURNS = 2 ** 31;

export const nextTurn = (turn: number): number => (turn + 1) % TURNS;

/** Whether `turn` is over, given a marker of `endedTurn`. Turns wrap around. */
export const isOver = (turn: number, endedTurn: number): boolean =>
  turn !== NO_TURN && endedTurn !== NO_TURN && (endedTurn - turn + TURNS) % TURNS < TURNS / 2;
