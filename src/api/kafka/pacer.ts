import { nextTurn } from '../../model/in-slices.ts';
import type { Clock } from '../../platform/ports.ts';

const STEPS_PER_TURN = 256;

/**
 * Gives the function to await before each of a request's many steps. It spreads them over turns of
 * the event loop, since a node that is busy for seconds on end is taken for dead.
 */
export function pacer(clock: Clock): () => Promise<void> {
  let steps = 0;
  let turn = Promise.resolve();
  return () => {
    if (++steps % STEPS_PER_TURN === 0) {
      turn = turn.then(() => nextTurn(clock));
    }
    return turn;
  };
}
