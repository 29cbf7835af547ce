/** What clients asked for and were told. Checkers see nothing else. */

/** `failed`: it surely had no effect. `unknown`: it may take effect at any time after its invocation. */
type Outcome = 'ok' | 'failed' | 'unknown';

export type SeenRecord = readonly [offset: number, value: string];

/** One atomic batch of values, none of which any other append writes. */
type Append = {
  readonly type: 'append';
  readonly log: string;
  readonly values: readonly string[];
  readonly acks: 'all' | 'leader' | 'none';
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
  records?: readonly SeenRecord[];
};

/** All of a log from one of its replicas, begun after every other append has ended. */
type FinalRead = {
  readonly type: 'final-read';
  readonly log: string;
  readonly node: number;
  records?: readonly SeenRecord[];
};

type EndOffset = {
  readonly type: 'end-offset';
  readonly log: string;
  offset?: number;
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

/** Something that a healed cluster must achieve. */
type Progress = {
  readonly type: 'progress';
  readonly goal: string;
};

export type Request = Append | Read | FinalRead | EndOffset | TopicRequest | Progress;

type Attempt = {
  readonly client: string;
  /** `invoked` and `completed` number the events of the history, in real-time order. */
  readonly invoked: number;
  completed: number | undefined;
  readonly invokedMs: number;
  completedMs?: number;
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
  readonly #nowMs: () => number;
  #events = 0;

  constructor(nowMs: () => number) {
    this.#nowMs = nowMs;
  }

  /** Its outcome is unknown until it completes. */
  invoke<const Given extends Request>(client: string, request: Given): Operation<Given['type']> {
    const operation: Operation = {
      ...request,
      client,
      invoked: this.#events++,
      completed: undefined,
      invokedMs: this.#nowMs(),
      outcome: 'unknown',
    };
    this.operations.push(operation);
    return operation as Operation<Given['type']>;
  }

  succeed<Given extends Operation>(operation: Given, result: Partial<Given> = {}): void {
    this.acknowledged++;
    this.#complete(operation, { ...result, outcome: 'ok' });
  }

  fail(operation: Operation, { outcome, code, message }: Refusal): void {
    this.#complete(operation, { outcome, code, message });
  }

  #complete(operation: Operation, result: Partial<Attempt>): void {
    Object.assign(operation, result, { completed: this.#events++, completedMs: this.#nowMs() });
  }
}

export function ofType<Type extends Operation['type']>(
  operations: readonly Operation[],
  ...types: Type[]
): Operation<Type>[] {
  return operations.filter((one): one is Operation<Type> => types.includes(one.type as Type));
}
