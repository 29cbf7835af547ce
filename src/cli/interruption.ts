/**
 * Aborts on SIGINT or SIGTERM, which then no longer end the process. A repeat changes nothing,
 * since `npx` passes on the signal that the terminal has already sent.
 */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => controller.abort(signal));
  return controller.signal;
}
