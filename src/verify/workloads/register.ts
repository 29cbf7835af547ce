import { KeelsonError } from '../../model/errors.ts';
import { logOf, seenRecords, type Target } from './records.ts';
import { orRefusal } from './recorder.ts';
import type { Worker } from './worker.ts';
import type { Role, Workload } from './workload.ts';
import { produceRequest } from './writers.ts';

/** Workers move on to a new register this often, which keeps each search for an order small. */
const OPERATIONS_PER_KEY = 60;

/** Registers that live in one partition. Each holds the last value that is labelled with its key. */
class Registers {
  readonly #worker: Worker;
  readonly #target: Target;
  readonly #values = new Map<string, string>();
  #endOffset = 0;

  constructor(worker: Worker, target: Target) {
    this.#worker = worker;
    this.#target = target;
  }

  read(key: string) {
    return this.#worker.attempt(this.#action(key, 'read'), async () => ({
      output: await this.#catchUp(key),
    }));
  }

  write(key: string) {
    const { value, send } = this.#prepare(key);
    return this.#worker.attempt({ ...this.#action(key, 'write'), input: value }, () => send());
  }

  /** From the value that it last saw. The append lands only if the log still ends where it was read. */
  compareAndSet(key: string) {
    const expected = this.#values.get(key) ?? null;
    const { value, send } = this.#prepare(key);
    const request = { ...this.#action(key, 'cas'), input: [expected, value] };
    return this.#worker.attempt(request, async () => {
      const found = await orRefusal(this.#catchUp(key));
      if (found instanceof KeelsonError)
        throw new KeelsonError(found.code, found.message, 'failed');
      if (found === expected) await send(this.#endOffset);
      return { output: found === expected };
    });
  }

  #action(key: string, name: string) {
    return {
      type: 'action',
      model: 'register',
      key: `${logOf(this.#target)} ${key}`,
      name,
    } as const;
  }

  /** The append goes into the history too, so that the log's own checks apply. */
  #prepare(key: string) {
    const { history, name } = this.#worker;
    const { append, records } = this.#worker.newWrite(this.#target, 1, `${key}=`);
    const send = async (expectedOffset?: number) => {
      const operation = history.invoke(name, { ...append, expectedOffset });
      const request = produceRequest(this.#target, records, { expectedOffset });
      const result = await orRefusal(request(this.#worker.stub()));
      if (result instanceof KeelsonError) {
        history.fail(operation, result);
        throw result;
      }
      history.end(Object.assign(operation, result));
    };
    return { value: append.values[0]!, send };
  }

  async #catchUp(key: string): Promise<string | null> {
    const request = { ...this.#target, offset: this.#endOffset, stopAtEnd: true };
    const responses = await this.#worker.stub().collect('Read', request);
    for (const [offset, value] of seenRecords(responses.flatMap(({ records }) => records))) {
      this.#values.set(value.slice(0, value.indexOf('=')), value);
      this.#endOffset = offset + 1;
    }
    return this.#values.get(key) ?? null;
  }
}

function registerUser(): Role {
  let operations = 0;
  return async (worker, targets, pace) => {
    const { random } = worker;
    const partitions = targets.map((target) => new Registers(worker, target));
    while (await pace.next()) {
      const key = `r${Math.floor(operations++ / OPERATIONS_PER_KEY)}`;
      const action = random.pick([
        'read',
        'read',
        'write',
        'compareAndSet',
        'compareAndSet',
      ] as const);
      await random.pick(partitions)[action](key);
    }
  };
}

/** Reads, writes and compare-and-sets, built on `expected_offset` and checked for linearizability. */
export const registerWorkload: Workload = {
  name: 'register',
  quota: { faults: 10, acknowledged: 300, byType: {} },
  rarePaths: ['partition.leader-changed', 'partition.isr-shrank', 'replica.truncated'],
  settings: () => ({}),
  topics: (random, drawReplicaCount) => [
    { name: 'registers', partitions: random.integer(1, 2), replicas: drawReplicaCount() },
  ],
  cast() {
    const user = registerUser();
    return {
      roles: Object.fromEntries(
        'ABCDEFGHIJKLMN'.split('').map((letter) => [`user${letter}`, user]),
      ),
    };
  },
};
