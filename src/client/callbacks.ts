/** Where the application's code runs inside the client's. */

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

/** What the callback throws surfaces as an unhandled rejection, and leaves the client intact. */
export function notify<Values extends unknown[]>(
  callback: ((...values: Values) => void) | undefined,
  ...values: Values
): void {
  try {
    callback?.(...values);
  } catch (error) {
    void Promise.reject(error);
  }
}
