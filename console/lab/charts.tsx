import { useState } from 'preact/hooks';
import type { ActorAt } from '../../src/verify/lab/trace/moment.ts';
import { labelOf, METADATA_LOG, type Actor, type Trace } from '../../src/verify/lab/trace/trace.ts';
import { Statechart } from '../ui/statechart.tsx';
import { Explained } from './glossary.tsx';

type Actors = readonly (ActorAt | undefined)[];

/** The most telling first. */
const ORDER = ['transaction', 'replica', 'group', 'quorum', 'controller', 'coordinator', 'broker'];

const nameOf = ({ chart, subject }: Actor) =>
  subject && subject !== METADATA_LOG ? `${chart} ${subject}` : chart;

const rankOf = ({ chart, subject }: Actor) =>
  (chart === 'replica' && subject.startsWith('__') ? ORDER.length : 0) + ORDER.indexOf(chart);

/** The state of every chart on every node, and the chosen one drawn. */
export function Charts({ trace, now, before }: { trace: Trace; now: Actors; before: Actors }) {
  const [chosen, choose] = useState<Actor>();
  const nodes = trace.lanes.filter(({ kind }) => kind === 'node');
  const names = [...new Set(trace.actors.toSorted((a, b) => rankOf(a) - rankOf(b)).map(nameOf))];
  const indexes = new Map(
    trace.actors.map((actor, index) => [`${actor.lane} ${nameOf(actor)}`, index]),
  );
  const placesOf = (name: string) => nodes.map((node) => indexes.get(`${node.name} ${name}`) ?? -1);

  // A transaction's or a group's chart moves with its coordinator, and the drawing follows it.
  const name = chosen ? nameOf(chosen) : names[0]!;
  const own = indexes.get(`${chosen?.lane} ${name}`) ?? -1;
  const places = placesOf(name).filter((index) => index >= 0);
  const moves = ['transaction', 'group', 'coordinator'].includes(trace.actors[places[0]!]!.chart);
  const running = places.find((index) => now[index]?.state);
  const drawn = own >= 0 && (!moves || now[own]?.state) ? own : (running ?? places[0]!);
  const [actor, state] = [trace.actors[drawn]!, now[drawn]];

  return (
    <>
      <section class="card log states" aria-label="States">
        <table>
          <thead>
            <tr>
              <th scope="col">
                <Explained text="statechart" />
              </th>
              {nodes.map((node) => (
                <th scope="col">{labelOf(node.name)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {names.map((each) => (
              <tr>
                <th scope="row">{each}</th>
                {placesOf(each).map((index) => (
                  <td>
                    {now[index]?.state && (
                      <button
                        type="button"
                        class={now[index].state === before[index]?.state ? '' : 'new'}
                        aria-pressed={index === drawn}
                        title={now[index].state}
                        onClick={() => choose(trace.actors[index])}
                      >
                        {now[index].state
                          .split('.')
                          .filter((_, at, all) => at === 0 || at === all.length - 1)
                          .join(' › ')}
                      </button>
                    )}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      <section class="card log" aria-label="Statechart">
        <div class="row">
          <h2>
            <Explained text={name} />
            {state?.state && <span class="muted"> on {labelOf(actor.lane)}</span>}
          </h2>
          <span class="push small muted">
            {!state?.state ? 'not running' : state.event && `last moved by “${state.event}”`}
          </span>
        </div>
        <div class="drawing">
          <Statechart
            chart={trace.charts[actor.chart]!}
            active={state?.state || undefined}
            previous={state?.previous || undefined}
          />
        </div>
      </section>
    </>
  );
}
