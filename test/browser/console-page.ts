/** The console as a user handles it: by its labels. Every look waits until it holds. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { openPage } from './chromium.ts';

const PATIENCE_MS = 30_000;

/** Asks until the answer is equal to `expected`, or matches it, and then asserts that. */
export async function eventually(t, look, expected) {
  const isPattern = expected instanceof RegExp;
  const fits = (found) => (isPattern ? expected.test(found) : isDeepStrictEqual(found, expected));
  const deadline = AbortSignal.timeout(PATIENCE_MS);
  let found = await look();
  for (; !fits(found) && !deadline.aborted; found = await look()) await sleep(50);
  if (isPattern) t.regex(found, expected);
  else t.deepEqual(found, expected);
}

export async function openConsole(t, browser, origin, options?) {
  const { page, problems } = await openPage(browser, options);
  t.teardown(() => page.context().close());
  page.on(
    'request',
    (request) => request.url().startsWith(origin) || problems.push(`It loaded ${request.url()}`),
  );
  const scope = async () =>
    (await page.locator('dialog').count()) > 0 ? page.locator('dialog') : page;

  /** The text of those columns, row by row. */
  const cells = (table, ...titles) =>
    page.locator(`table[aria-label="${table}"]`).evaluateAll(([element], wanted) => {
      const [head = [], ...rows] = [...(element?.rows ?? [])].map((row) =>
        [...row.cells].map((cell) => cell.textContent.trim()),
      );
      return rows.map((row) => wanted.map((title) => row[head.indexOf(title)]).join('|'));
    }, titles);

  return {
    page,
    problems,
    cells,
    visit: (address) => page.goto(`${origin}/#/${address}`),
    follow: (name) => page.getByRole('link', { name, exact: true }).first().click(),
    press: async (name) =>
      (await scope()).getByRole('button', { name, exact: true }).first().click(),
    fill: async (entries) => {
      const within = await scope();
      for (const [name, value] of Object.entries(entries))
        await within.getByLabel(name, { exact: true }).fill(value);
    },
    says: (pattern) => eventually(t, () => page.locator('body').innerText(), pattern),
    lists: (table, titles, expected) =>
      eventually(
        t,
        async () =>
          expected instanceof RegExp
            ? (await cells(table, ...titles)).join('\n')
            : cells(table, ...titles),
        expected,
      ),
  };
}
