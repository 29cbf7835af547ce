const CLEAR_LINE = '\r\u001B[K';

/** Shows `describe()` while slow work runs: in place on a terminal, else a line now and then. */
export async function withProgress<Value>(
  describe: () => string,
  work: Promise<Value>,
): Promise<Value> {
  const { stderr } = process;
  let shown = false;
  const show = () => {
    shown = true;
    stderr.write(stderr.isTTY ? CLEAR_LINE + describe() : `${describe()}\n`);
  };
  const timer = setInterval(show, stderr.isTTY ? 250 : 10_000);
  try {
    return await work;
  } finally {
    clearInterval(timer);
    if (shown && stderr.isTTY) stderr.write(CLEAR_LINE);
  }
}
