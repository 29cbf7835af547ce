/** Draws the operations that prove an anomaly, with a lane for each client. */
import { groupBy } from '../checkers/group-by.ts';
import type { Operation } from '../history.ts';
import { markup, type Markup } from './html.ts';
import { describeOperation, describeOutcome, shortened } from './wording.ts';

const MAX_TICKS = 10;

const seconds = (ms: number): string => `${(ms / 1000).toFixed(3)} s`;

/** Microseconds may decide the order of operations that are minutes apart, so events are spaced evenly. */
export function drawProof(proof: readonly Operation[], zeroMs: number): Markup {
  const operations = proof.toSorted((left, right) => left.invoked - right.invoked);
  // At one instant invocations come first, since such operations are concurrent.
  const events = [
    ...operations.map((one) => ({ one, at: one.invoked, ms: one.invokedMs })),
    ...operations.flatMap((one) => {
      const { completed: at, completedMs: ms = one.invokedMs } = one;
      return at === undefined ? [] : [{ one, at, ms }];
    }),
  ].sort((left, right) => left.at - right.at);
  const hasOpenEnd = operations.some(({ outcome }) => outcome === 'unknown');
  // An operation that meets no other gets the room for its words.
  const widths = events.map(({ one }, at): string => (events[at + 1]?.one === one ? '4fr' : '1fr'));
  const columns = (hasOpenEnd ? widths.with(-1, '3fr') : widths.slice(0, -1))
    .map((width) => `minmax(0,${width})`)
    .join(' ');
  const bar = (operation: Operation) => {
    const start = events.findIndex(({ one }) => one === operation) + 1;
    const end =
      operation.outcome === 'unknown'
        ? -1
        : events.findLastIndex(({ one }) => one === operation) + 1;
    const words = describeOperation(operation);
    return markup`<div class="bar ${operation.outcome}" style="grid-column:${start}/${end}" title="${words}"><b>${operations.indexOf(operation) + 1}</b> ${words}</div>`;
  };
  const lanes = [...groupBy(operations, ({ client }) => client)].map(
    ([client, own]) =>
      markup`<div class="client">${shortened(client, 40)}</div><div class="lane">${own.map(bar)}</div>`,
  );
  const every = Math.ceil(operations.length / MAX_TICKS);
  const ticks = operations
    .filter((_, index) => index % every === 0)
    .map((operation) => {
      const column = events.findIndex(({ one }) => one === operation) + 1;
      return markup`<span style="grid-column:${column}">${seconds(operation.invokedMs - zeroMs)}</span>`;
    });
  const rows = operations.map((one, index) => {
    const end = one.completedMs === undefined ? 'never' : seconds(one.completedMs - zeroMs);
    return markup`<tr><td><b>${index + 1}</b><td>${shortened(one.client, 40)}<td class="words">${describeOperation(one)}
<td class="${one.outcome}">${describeOutcome(one)}<td class="number">${seconds(one.invokedMs - zeroMs)}<td class="number">${end}<td class="number">${one.invoked}`;
  });
  return markup`<div class="scroll"><div class="timeline" style="--columns:${columns}">${lanes}<div></div><div class="lane ticks">${ticks}</div></div></div>
<div class="scroll"><table><tr><th><th>Client<th>Operation<th>Outcome<th class="number">Began<th class="number">Ended<th class="number">Event${rows}</table></div>`;
}
