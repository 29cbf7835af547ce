/** What the lab's server and its page say to each other. This runs in the browser too. */
import type { Layer, Trace } from './trace/trace.ts';

/** Which run, as the parameters of a link. Every run is made anew from these, and comes out the same. */
export interface RunQuery {
  readonly lesson?: string | undefined;
  /** `off`, for a lesson. */
  readonly safeguard?: string | undefined;
  /** Free play: its moves in JSON, and the lesson whose safeguard is off, if any. */
  readonly play?: string | undefined;
  readonly without?: string | undefined;
  /** A simulation, as `keelson verify sim` makes it. */
  readonly seed?: string | undefined;
  readonly workload?: string | undefined;
  readonly bug?: string | undefined;
}

const QUERY_NAMES = ['lesson', 'safeguard', 'play', 'without', 'seed', 'workload', 'bug'] as const;

export const parseQuery = (parameters: URLSearchParams): RunQuery =>
  Object.fromEntries(QUERY_NAMES.map((name) => [name, parameters.get(name) ?? undefined]));

export const formatQuery = (query: RunQuery): string =>
  String(
    new URLSearchParams(
      QUERY_NAMES.flatMap((name) => (query[name] ? [[name, query[name]] as [string, string]] : [])),
    ),
  );

export interface Run {
  readonly title: string;
  readonly summary: string;
  readonly safeguard?: SafeguardWords | undefined;
  /** The kinds of anomaly that a lesson is about. */
  readonly about: readonly string[];
  readonly show: readonly Layer[];
  readonly trace: Trace;
  /** Why finding no anomaly proves little, if so. */
  readonly doubt?: string | undefined;
  readonly table?: Table | undefined;
}

interface SafeguardWords {
  readonly name: string;
  readonly without: string;
}

export interface Catalog {
  readonly lessons: readonly {
    readonly name: string;
    readonly title: string;
    readonly summary: string;
    readonly safeguard: SafeguardWords & { readonly owner: 'broker' | 'application' };
    readonly anomalies: readonly string[];
  }[];
  readonly workloads: readonly string[];
  readonly bugs: readonly string[];
}

/** What an exported page has in place of a server, by query. It opens at the first. */
export type Exported = Readonly<Record<string, Run>>;

export const PLAYERS = ['ann', 'bob'] as const;
export const TOPICS = ['orders', 'invoices'] as const;

type Player = (typeof PLAYERS)[number];

/** One step of free play. */
export type Move =
  | readonly ['send', Player, topic: string, value: string, acks: string]
  | readonly ['read', Player, topic: string, isolation: string]
  | readonly ['start', Player, transactionalId: string]
  | readonly ['begin' | 'commit' | 'abort' | 'freeze' | 'wake', Player]
  | readonly ['hold-request' | 'hold-reply', Player]
  | readonly ['crash' | 'restart' | 'isolate', node: number]
  | readonly ['release' | 'heal' | 'wait' | 'audit'];

/** How things stand after the last move, which decides the moves that can follow. */
export interface Table {
  readonly players: Readonly<
    Record<Player, { hasStarted: boolean; isInTransaction: boolean; isFrozen: boolean }>
  >;
  readonly down: readonly number[];
  readonly isSplit: boolean;
  readonly isHolding: boolean;
  readonly isOver: boolean;
}
