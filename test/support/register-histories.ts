/** Histories of registers, from a model that is run, and then perhaps made to lie. */
import type { Operation } from '../../src/verify/history.ts';
import type { SeededRandom } from '../../src/verify/simulator/seeded-random.ts';

export interface Shape {
  readonly operations: number;
  readonly clients: number;
  readonly keys: number;
  /** How many values there are to write. With `Infinity`, none is written twice. */
  readonly values: number;
  readonly unknownChance: number;
  /** How many results are changed afterwards. A lie may still have an explanation. */
  readonly lies: number;
}

type Action = { -readonly [Field in keyof Operation<'action'>]: Operation<'action'>[Field] };

export function registerHistory(random: SeededRandom, shape: Shape): Operation<'action'>[] {
  const history: Action[] = [];
  const registers = new Map<string, number | null>();
  const busy = new Map<number, { action: Action; isApplied: boolean }>();
  const stragglers: Action[] = [];
  let [events, written] = [0, 0];
  const newValue = () => (shape.values === Infinity ? written++ : random.integer(1, shape.values));

  const apply = ({ key, name, input }: Action) => {
    const value = registers.get(key) ?? null;
    if (name === 'read') return value;
    const [expected, next] = name === 'cas' ? (input as number[]) : [value, input as number];
    if (expected === value) registers.set(key, next!);
    return name === 'cas' ? expected === value : undefined;
  };
  const invoke = (client: number): Action => {
    const key = `k${random.integer(1, shape.keys)}`;
    const name = random.pick(['read', 'read', 'write', 'cas']);
    const expected = random.chance(0.7) ? (registers.get(key) ?? null) : newValue();
    const input = name === 'cas' ? [expected, newValue()] : name === 'write' ? newValue() : null;
    const invoked = events++;
    const attempt = { client: `c${client}`, invoked, invokedMs: invoked, completed: undefined };
    return { type: 'action', model: 'register', key, name, input, ...attempt, outcome: 'unknown' };
  };

  while (history.length < shape.operations || busy.size > 0) {
    if (stragglers.length > 0 && random.chance(0.1)) apply(stragglers.shift()!);
    const client = random.integer(1, shape.clients);
    const call = busy.get(client);
    if (!call) {
      if (history.length === shape.operations) continue;
      history.push(invoke(client));
      busy.set(client, { action: history.at(-1)!, isApplied: false });
    } else if (call.isApplied) {
      Object.assign(call.action, { outcome: 'ok', completedMs: events, completed: events++ });
      busy.delete(client);
    } else if (random.chance(shape.unknownChance)) {
      if (random.chance(0.5)) stragglers.push(call.action);
      busy.delete(client);
    } else {
      call.action.output = apply(call.action);
      call.isApplied = true;
    }
  }

  const answered = history.filter(({ outcome, name }) => outcome === 'ok' && name !== 'write');
  for (let told = 0; told < shape.lies && answered.length > 0; told++) {
    const liar = random.pick(answered);
    const others = answered.filter(({ key, name }) => key === liar.key && name === 'read');
    liar.output = liar.name === 'cas' ? !liar.output : random.pick(others).output;
  }
  return history;
}

/** Of many shapes, about half of them invalid, and all small enough for any checker. */
export function mixedHistories(random: SeededRandom, count: number): Operation<'action'>[][] {
  return Array.from({ length: count }, () => {
    const [keys, perKey] = [random.integer(1, 4), random.pick([10, 40, 120])];
    return registerHistory(random, {
      operations: keys * perKey,
      clients: random.integer(2, 6),
      keys,
      values: random.pick([3, 5, Infinity]),
      unknownChance: random.pick([0, 3, 6]) / perKey,
      lies: random.pick([0, 1, 2, 4]),
    });
  });
}
