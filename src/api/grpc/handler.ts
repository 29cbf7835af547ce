/** The calls that take one request and give one response, but for `Produce` and `Poll`. */
import { MAX_RESPONSE_BYTES, type Received, type Sent, type UnaryMethodName } from './contract.ts';
import type { ServiceContext } from './requests.ts';

export type SimpleMethodName = Exclude<UnaryMethodName, 'Produce' | 'Poll'>;

/** Each rejects with a `KeelsonError`. */
export type Handlers = {
  readonly [Name in SimpleMethodName]: (
    request: Received<Name, 'request'>,
    context: ServiceContext,
    leftMs: () => number,
  ) => Promise<Sent<Name, 'response'>>;
};

/** The first item, and as many more as fit in this share of a response. */
export function pageOf<Item>(all: readonly Item[], bytesOf: (item: Item) => number, share = 1 / 2) {
  let roomBytes = MAX_RESPONSE_BYTES * share;
  const end = all.findIndex((item, at) => (roomBytes -= bytesOf(item)) < 0 && at > 0);
  return { items: end < 0 ? [...all] : all.slice(0, end), more: end >= 0 };
}
