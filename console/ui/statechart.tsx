import { useId, useMemo } from 'preact/hooks';
import type {
  ChartState,
  ChartTransition,
  Statechart as Chart,
} from '../../src/model/statechart.ts';
import {
  ANY_SIZE,
  isWithin,
  layOut,
  LINE_HEIGHT,
  START_WIDTH,
  TITLE_HEIGHT,
  type Box,
} from './statechart-layout.ts';
import './statechart.css';

interface Props {
  /** Keep the same object between renders: the layout is made once for each. */
  readonly chart: Chart;
  /** The innermost active state's id. Those around it are active too. */
  readonly active?: string | undefined;
  /** The state before that. The arrow between the two is marked. */
  readonly previous?: string | undefined;
  /** Makes the states buttons. */
  readonly onSelect?: (state: ChartState) => void;
  readonly selected?: string | undefined;
}

const describe = ({ from, to, event, guard }: ChartTransition) =>
  `${from || 'any state'} → ${to}: ${event || 'at once'}${guard && ` [${guard}]`}`;

export function Statechart(props: Props) {
  const { chart, active } = props;
  const root = useMemo(() => layOut(chart), [chart]);
  const markerId = useId();
  return (
    <svg
      class="statechart"
      role="group"
      aria-label={`Statechart of ${chart.name}${active ? `, in state ${active}` : ''}`}
      viewBox={`0 0 ${root.width} ${root.height}`}
      style={{ maxWidth: `${root.width}px` }}
    >
      <marker
        id={markerId}
        viewBox="0 0 8 8"
        refX="8"
        refY="4"
        markerWidth="7"
        markerHeight="7"
        markerUnits="userSpaceOnUse"
        orient="auto"
      >
        <path d="M0 0L8 4L0 8z" />
      </marker>
      <Inside box={root} markerId={markerId} {...props} />
    </svg>
  );
}

type BoxProps = Props & { box: Box; markerId: string };

function Inside(props: BoxProps) {
  const { box, active, previous } = props;
  const first = box.boxes.find(({ state }) => state.id === box.state.initial);
  const wasTaken = ({ from, to }: ChartTransition) =>
    !!active &&
    !!previous &&
    isWithin(previous, from) &&
    isWithin(active, to) &&
    !isWithin(previous, to);
  return (
    <>
      {first && (
        <g
          class="start"
          transform={`translate(${first.x - START_WIDTH} ${first.y + TITLE_HEIGHT / 2})`}
        >
          <circle cx="4" r="3.5" />
          <path d={`M4 0H${START_WIDTH}`} marker-end={`url(#${props.markerId})`} />
        </g>
      )}
      {box.any && (
        <g class="any" transform={`translate(${box.any.x} ${box.any.y})`}>
          <rect x={-ANY_SIZE.width / 2} y={-ANY_SIZE.height / 2} {...ANY_SIZE} rx="9" />
          <text>any</text>
        </g>
      )}
      {box.arrows.map(({ path, lines, labelAt, transitions }) => (
        <g class={transitions.some(wasTaken) ? 'arrow taken' : 'arrow'}>
          <title>{transitions.map(describe).join('\n')}</title>
          <path d={path} marker-end={`url(#${props.markerId})`} />
          {lines.map((line, at) => (
            <text x={labelAt.x} y={labelAt.y + (at - (lines.length - 1) / 2) * LINE_HEIGHT}>
              {line}
            </text>
          ))}
        </g>
      ))}
      {box.boxes.map((inner) => (
        <State {...props} box={inner} />
      ))}
    </>
  );
}

function State(props: BoxProps) {
  const { box, active, onSelect } = props;
  const { state, width, height } = box;
  const isLeaf = box.boxes.length === 0;
  const isActive = active !== undefined && isWithin(active, state.id);
  const asButton = onSelect && {
    role: 'button' as const,
    tabindex: 0,
    'aria-pressed': props.selected === state.id,
    onClick: () => onSelect(state),
    onKeyDown(event: KeyboardEvent) {
      if (event.key !== 'Enter' && event.key !== ' ') return;
      event.preventDefault();
      onSelect(state);
    },
  };
  return (
    <g transform={`translate(${box.x} ${box.y})`}>
      <g
        class={`state ${isLeaf ? 'leaf' : 'compound'} ${isActive ? 'active' : ''}`}
        data-state={state.id}
        aria-label={state.id}
        aria-current={isActive}
        {...asButton}
      >
        <title>{state.description || state.id}</title>
        <rect width={width} height={height} rx="7" />
        <text x={isLeaf ? width / 2 : 12} y={TITLE_HEIGHT / 2}>
          {state.name}
        </text>
      </g>
      <Inside {...props} />
    </g>
  );
}
