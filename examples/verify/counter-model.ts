/**
 * A model of your own: a counter whose `take` gives the next ticket. It also checks a file:
 *
 *     keelson verify check history.jsonl --model ./dist/examples/verify/counter-model.js
 */
import type { Model } from 'keelson/verify';

const counter: Model<number> = {
  initial: 0,
  step(count, { name, outcome, output }) {
    if (outcome === 'ok' && output !== count) return undefined;
    return name === 'take' ? count + 1 : count;
  },
  // These two are optional, and shorten the search.
  isRead: ({ name }) => name === 'read',
  likeness: () => () => [{ name: 'take' }],
};

export default counter;
