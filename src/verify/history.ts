/** What clients asked for and were told. Checkers see nothing else. */
import type { QueueRequest } from './history-queue.ts';

/** `failed`: it surely had no effect. `unknown`: it may take effect at any time after its invocation. */
type Outcome = 'ok' | 'failed' | 'unknown';

/** What compaction goes by, and must leave as it is. A tombstone carries its value in a header. */
export interface Keyed {
  readonly key: string;
  readonly isTombstone: boolean;
  readonly timestampMs: number;
}

export type SeenRecord = readonly [offset: number, value: string, keyed?: Keyed];

export interface LedgerEntry {
  /** The entries of one transfer add up to 0. An opening deposit has none. */
  readonly transfer?: string | undefined;
  /** Its entries are all in one log, and it begins with nothing. */
  readonly account: string;
  readonly change: number;
  /** After the change, if the job keeps balances. */
  readonly balance?: number | undefined;
}

/** One atomic batch of values, none of which any other append writes. */
type Append = {
  readonly type: 'append';
  readonly log: string;
  readonly values: readonly string[];
  /** One for each value, on a compacted topic. */
  readonly keyed?: readonly Keyed[] | undefined;
  /** No less than they take on a disk. */
  readonly bytes?: number;
  readonly acks: 'all' | 'leader' | 'none';
  /** Its values must be in the final reads even if `acks` is weaker, to show what that loses. */
  readonly mustLast?: boolean | undefined;
  /** Its acknowledgement then promises nothing until that transaction commits. */
  readonly transaction?: string;
  /** The value that a job made this one from, which has exactly one output for each `role`. */
  readonly source?: { readonly value: string; readonly role: string };
  /** A job's state: how many inputs it had taken from the source’s partition, that one included. */
  readonly tally?: number | undefined;
  /** What its one value says, in a bank's ledger. */
  readonly entry?: LedgerEntry | undefined;
  readonly expectedOffset?: number | undefined;
  /** Appends that name one producer must land in the order of their invocation. */
  readonly producer?: string;
  /** Another client may delete the topic meanwhile. */
  readonly mayBeDeleted?: boolean;
  /** Of the first value. */
  offset?: number | undefined;
};

/** One stretch of a reader's stream. */
type Read = {
  readonly type: 'read';
  readonly log: string;
  /** Where the reader began, or stood after its last stretch. */
  readonly from: number;
  /** It went on to where the log ended as it began. */
  readonly toEnd?: boolean;
  records?: readonly SeenRecord[];
};

/** All of a log, from one of its replicas if it can be, begun after every other append has ended. */
type FinalRead = {
  readonly type: 'final-read';
  readonly log: string;
  /** Left out if the reader cannot choose. */
  readonly node?: number | undefined;
  /** The start of the log, if that is not 0. */
  from?: number;
  records?: readonly SeenRecord[];
};

type EndOffset = {
  readonly type: 'end-offset';
  readonly log: string;
  offset?: number;
};

/** What a log was set to remove by itself. */
type Cleaning = {
  readonly type: 'cleaning';
  readonly log: string;
  readonly retentionMs?: number | undefined;
  readonly retentionBytes?: number | undefined;
  /** Set if it is compacted: how long a tombstone outlasts the values that it deletes. */
  readonly tombstoneMs?: number | undefined;
};

/** Both give the start of the log. */
type StartRequest = { readonly log: string; offset?: number } & (
  | { readonly type: 'start-offset' }
  | { readonly type: 'trim'; readonly before: number }
);

/** Of one partition, in one group. Offsets name the next record to read. */
type GroupRequest = { readonly log: string; readonly group: string } & (
  | {
      /** Lasts from when a member hears of a grant until it lets go, or learns that it has lapsed. */
      readonly type: 'own';
      /** The point in the history before which the coordinator cannot have sent that news. */
      readonly asked: number;
      /** Where it was told to begin, if it is known. */
      readonly offset?: number | undefined;
    }
  | { readonly type: 'consume'; readonly from: number; records?: readonly SeenRecord[] }
  | {
      /** Never lowers the offset. One that a client may make by itself stays unknown. */
      readonly type: 'commit';
      readonly offset: number;
      /** The generation or member epoch that it was sent with. */
      readonly epoch?: number | undefined;
      /** The instance id of a static member, whose successor inherits its epoch. */
      readonly instanceId?: string | undefined;
    }
  /** 0 if there is none. */
  | { readonly type: 'committed-offset'; offset?: number }
);

/** Starts a new instance of a transactional id, which fences those before it. */
type StartProducer = {
  readonly type: 'start-producer';
  readonly transactionalId: string;
  readonly instance: string;
};

/** Covers every attempt. It is invoked only once each write of the transaction is acknowledged. */
type CommitTransaction = {
  readonly type: 'commit-transaction';
  readonly transaction: string;
  readonly instance: string;
};

/** A job is to make one output in each role from every record of this log. */
type Pipeline = {
  readonly type: 'pipeline';
  readonly log: string;
  readonly roles: readonly string[];
};

/** A step of a member or a job, of which only the error is judged. */
type Call = {
  readonly type: 'call';
  readonly method: string;
};

/** Disks are damaged or filled from now on. */
type Damage = {
  readonly type: 'damage';
  /** The log of which no good copy is left, or `quorum` if most voters have lost their state. */
  readonly ruins?: string;
};

export interface TopicShape {
  /** Unique to the request that created the topic. */
  readonly mark: number;
  readonly partitionCount: number;
}

type TopicRequest = { readonly topic: string } & (
  | ({ readonly type: 'create-topic' } & TopicShape)
  | { readonly type: 'add-partitions'; readonly partitionCount: number }
  | { readonly type: 'delete-topic' }
  | { readonly type: 'describe-topic'; found?: TopicShape }
);

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json };

/**
 * A call on an object whose behaviour a model describes. The model `register` has `read`, `write` and
 * `cas`, whose input is `[expected, next]` and whose output is `false` if it found another value.
 */
type Action = {
  readonly type: 'action';
  readonly model: string;
  /** Each key is an object of its own. */
  readonly key: string;
  readonly name: string;
  readonly input?: Json | undefined;
  output?: Json | undefined;
};

/** Something that a healed cluster must achieve. */
type Progress = {
  readonly type: 'progress';
  readonly goal: string;
  /** The log that the goal is about, if any. */
  readonly subject?: string | undefined;
};

export type Request =
  | Append
  | Read
  | FinalRead
  | EndOffset
  | Cleaning
  | StartRequest
  | GroupRequest
  | StartProducer
  | CommitTransaction
  | Pipeline
  | Call
  | Damage
  | TopicRequest
  | Action
  | QueueRequest
  | Progress;

type Attempt = {
  readonly client: string;
  /** `invoked` and `completed` number the events of the history, in real-time order. */
  readonly invoked: number;
  completed: number | undefined;
  readonly invokedMs: number;
  completedMs?: number | undefined;
  outcome: Outcome;
  code?: string;
  message?: string;
};

export type Operation<Type extends Request['type'] = Request['type']> = Attempt &
  Request & { readonly type: Type };

type Refusal = Required<Pick<Attempt, 'code' | 'message'>> & { outcome: 'failed' | 'unknown' };

export class History {
  readonly operations: Operation[] = [];
  acknowledged = 0;
  readonly acknowledgedByType = new Map<Request['type'], number>();
  readonly #nowMs: () => number;
  #events = 0;

  constructor(nowMs: () => number) {
    this.#nowMs = nowMs;
  }

  /** The number of the next event. */
  get position(): number {
    return this.#events;
  }

  /** Its outcome is unknown until it completes. */
  invoke<const Given extends Request>(client: string, request: Given): Operation<Given['type']> {
    const attempt: Attempt & Pick<Request, 'type'> = {
      type: request.type,
      client,
      invoked: this.#events++,
      completed: undefined,
      invokedMs: this.#nowMs(),
      completedMs: undefined,
      outcome: 'unknown',
    };
    // A spread with fields after it gives each object a shape of its own, and every read is then slow.
    const operation: Operation = Object.assign<Attempt, Request>(attempt, request);
    this.operations.push(operation);
    return operation as Operation<Given['type']>;
  }

  /** For what a client does by itself, or a fact of the run. It does not count as work. */
  note(client: string, request: Request): void {
    this.end(this.invoke(client, request));
  }

  end(operation: Operation): void {
    this.#complete(operation, 'ok', {});
  }

  succeed<Given extends Operation>(operation: Given, result: Partial<Given> = {}): void {
    const { type } = operation;
    this.acknowledged++;
    this.acknowledgedByType.set(type, (this.acknowledgedByType.get(type) ?? 0) + 1);
    this.#complete(operation, 'ok', result);
  }

  fail(operation: Operation, { outcome, code, message }: Refusal): void {
    this.#complete(operation, outcome, { code, message });
  }

  #complete(operation: Operation, outcome: Outcome, result: object): void {
    Object.assign(operation, result);
    operation.outcome = outcome;
    operation.completed = this.#events++;
    operation.completedMs = this.#nowMs();
  }
}

export function ofType<Type extends Operation['type']>(
  operations: readonly Operation[],
  ...types: Type[]
): Operation<Type>[] {
  return operations.filter((one): one is Operation<Type> => types.includes(one.type as Type));
}
