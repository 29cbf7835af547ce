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

/** The first items, as many as fill half a response. */
export function pageOf<Item>(all: readonly Item[], bytesOf: (item: Item) => number) {
  let count = 0;
  for (let roomBytes = MAX_RESPONSE_BYTES / 2; count < all.length && roomBytes > 0; count++) {
    roomBytes -= bytesOf(all[count]!);
  }
  return { items: all.slice(0, count), more: count < all.length };
}
