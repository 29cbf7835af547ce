/** A student's own moves. The page keeps the list, and each new move plays all of it again. */
import type { Acks, Isolation } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import { audit } from './audit.ts';
import { Lab, type Hold } from './lab.ts';
import type { Safeguard } from './lesson.ts';
import { perform, type Performance } from './perform.ts';
import type { Player } from './player.ts';
import { PLAYERS, TOPICS, type Move, type Table } from './run.ts';
import type { Theatre } from './theatre.ts';

const MAX_MOVES = 100;
const MAX_TEXT_CHARACTERS = 40;
/** A move that has no outcome by then goes on beside the next. */
const PATIENCE_MS = 1500;
/** Lets the followers hear of what has just committed. */
const REST_MS = 100;
const WAIT_MS = 3000;

type Fits = (value: unknown) => boolean;

const oneOf =
  (choices: readonly unknown[]): Fits =>
  (value) =>
    choices.includes(value);
const [player, topic, node] = [oneOf(PLAYERS), oneOf(TOPICS), oneOf([1, 2, 3])];
const text: Fits = (value) =>
  typeof value === 'string' && value !== '' && value.length <= MAX_TEXT_CHARACTERS;

// oxfmt-ignore
const shapes: Readonly<Record<Move[0], readonly Fits[]>> = {
  send: [player, topic, text, oneOf(['all', 'leader', 'none'])],
  read: [player, topic, oneOf(['read_committed', 'read_uncommitted'])],
  start: [player, text],
  begin: [player], commit: [player], abort: [player], freeze: [player], wake: [player],
  'hold-request': [player], 'hold-reply': [player],
  crash: [node], restart: [node], isolate: [node],
  release: [], heal: [], wait: [], audit: [],
};

const refuse = (message: string) => new KeelsonError('INVALID_REQUEST', message);

export function parseMoves(json: string): Move[] {
  let moves: unknown;
  try {
    moves = JSON.parse(json);
  } catch {
    throw refuse('The moves in this link are cut short or damaged.');
  }
  if (!Array.isArray(moves)) throw refuse('The moves in this link are not a list.');
  if (moves.length > MAX_MOVES) throw refuse(`A game has at most ${MAX_MOVES} moves.`);
  const wrong = moves.findIndex((move: unknown) => {
    const [verb, ...rest] = Array.isArray(move) ? (move as unknown[]) : [];
    const shape = Object.entries(shapes).find(([name]) => name === verb)?.[1];
    return shape?.length !== rest.length || !shape.every((fits, index) => fits(rest[index]));
  });
  if (wrong < 0) return moves as Move[];
  throw refuse(
    `Move ${wrong + 1} is not one that can be made. A value or a TID has 1 to ${MAX_TEXT_CHARACTERS} characters.`,
  );
}

export async function playFreely(moves: readonly Move[], off: Safeguard['off']) {
  let game!: Game;
  const performance: Performance = await perform({ off }, async (theatre) => {
    game = new Game(theatre, new Lab(theatre, !off));
    await game.setUp();
    for (const move of moves) await game.make(move);
  });
  return { ...performance, table: game.table };
}

class Game {
  readonly #theatre: Theatre;
  readonly #lab: Lab;
  readonly #players: Readonly<Record<string, Player>>;
  readonly #frozen = new Set<string>();
  readonly #holds: Hold[] = [];
  #isOver = false;

  constructor(theatre: Theatre, lab: Lab) {
    this.#theatre = theatre;
    this.#lab = lab;
    const players = PLAYERS.map((name, index) => [name, lab.client(name, { near: index + 1 })]);
    this.#players = Object.fromEntries(players) as Record<string, Player>;
  }

  get table(): Table {
    const { cluster, mends } = this.#theatre;
    const players = Object.values(this.#players).map(({ name, hasStarted, isInTransaction }) => [
      name,
      { hasStarted, isInTransaction, isFrozen: this.#frozen.has(name) },
    ]);
    return {
      players: Object.fromEntries(players) as Table['players'],
      down: cluster.nodes.filter(({ state }) => state === 'down').map(({ id }) => id),
      isSplit: mends.length > 0,
      isHolding: this.#holds.length > 0,
      isOver: this.#isOver,
    };
  }

  async setUp(): Promise<void> {
    const lab = this.#lab;
    for (const [index, name] of TOPICS.entries()) await lab.topic(name, { leader: index + 1 });
    for (const each of Object.values(this.#players)) {
      for (const name of TOPICS) await each.prepare(name);
    }
    lab.say(`Node 1 is the leader of orders, and node 2 of invoices. Node ${lab.controller} is the
      controller, and node ${lab.coordinator} the coordinator. Ann and Bob wait for your first move.`);
  }

  async make(move: Move): Promise<void> {
    if (this.#isOver) throw refuse('The audit has ended this game. Take it back to play on.');
    const lab = this.#lab;
    if (move[0] === 'audit') {
      this.#isOver = true;
      this.#release();
      return audit(this.#theatre);
    }
    await Promise.race([this.#begin(move), lab.sleep(move[0] === 'wait' ? WAIT_MS : PATIENCE_MS)]);
    await lab.sleep(REST_MS);
  }

  #begin(move: Move): unknown {
    const lab = this.#lab;
    switch (move[0]) {
      case 'send':
        return this.#awake(move[1]).send(move[2], move[3], { acks: move[4] as Acks });
      case 'read':
        return this.#awake(move[1]).read(move[2], { isolation: move[3] as Isolation });
      case 'start':
        return this.#awake(move[1]).start(move[2]);
      case 'begin':
      case 'commit':
      case 'abort':
        return this.#awake(move[1])[move[0]]();
      case 'freeze':
        this.#awake(move[1]).freeze();
        return this.#frozen.add(move[1]);
      case 'wake':
        this.#frozen.delete(move[1]);
        return this.#players[move[1]]!.wake();
      case 'hold-request':
      case 'hold-reply': {
        const [party, isRequest] = [this.#players[move[1]], move[0] === 'hold-request'];
        const which = isRequest ? `request from ${move[1]}` : `reply to ${move[1]}`;
        this.#announce(`The network will hold up the next ${which}.`);
        return this.#holds.push(lab.hold(isRequest ? { from: party } : { to: party }));
      }
      case 'crash':
      case 'restart':
        return lab[move[0]](move[1]);
      case 'isolate':
        return lab.split([move[1]]);
      case 'heal':
        return lab.heal();
      case 'release':
        return this.#release();
      default:
        this.#announce(`${WAIT_MS / 1000} seconds pass.`);
        return lab.sleep(WAIT_MS);
    }
  }

  #announce(words: string): void {
    this.#theatre.recorder.add({ kind: 'fault', text: words });
  }

  #release(): void {
    for (const hold of this.#holds.splice(0)) hold.release();
  }

  #awake(name: string): Player {
    if (this.#frozen.has(name)) throw refuse(`${name} is frozen.`);
    return this.#players[name]!;
  }
}
