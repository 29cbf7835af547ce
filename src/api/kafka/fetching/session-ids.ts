export const NO_SESSION_ID = 0;

/** Session ids and epochs both wrap around to 1. */
export const nextPositiveInt32 = (value: number): number => (value % (2 ** 31 - 1)) + 1;

export function sessionIds(): () => number {
  let last = NO_SESSION_ID;
  return () => (last = nextPositiveInt32(last));
}
