import { useId, useMemo } from 'preact/hooks';
import type {
  ChartState,
  ChartTransition,
  Statechart as Chart,
} from '../../src/model/statechart.ts';
import { ANY_WIDTH, isWithin, layOut, TITLE_HEIGHT, type Box } from './statechart-layout.ts';
import './statechart.css';

interface Props {
  /** Keep the same object between renders: the layout is made once for each. */
  readonly chart: Chart;
  /** The innermost active state's id. Those around it are active too. */
  readonly active?: string | undefined;
  /** The state before that. The arrow between the two is marked. */
  readonly previous?: string | undefined;
  readonly direction?: 'TB' | 'LR';
  /** Makes the states buttons. */
  readonly onSelect?: (state: ChartState) => void;
  readonly selected?: string | undefined;
}

const describe = ({ from, to, event, guard }: ChartTransition) =>
  `${from || 'any state'} → ${to}: ${event || 'at once'}${guard && ` [${guard}]`}`;

export function Statechart(props: Props) {
  const { chart, active, direction = 'TB' } = props;
  const root = useMemo(() => layOut(chart, direction), [chart, direction]);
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
  const wasTaken = ({ from, to }: ChartTransition) =>
    !!active &&
    !!previous &&
    isWithin(previous, from) &&
    isWithin(active, to) &&
    !isWithin(previous, to);
  return (
    <>
      {box.start && <circle class="start" cx={box.start.x} cy={box.start.y} r="4" />}
      {box.any && (
        <g class="any" transform={`translate(${box.any.x} ${box.any.y})`}>
          <rect x={-ANY_WIDTH / 2} y="-9" width={ANY_WIDTH} height="18" rx="9" />
          <text>any</text>
        </g>
      )}
      {box.arrows.map(({ path, label, labelAt, transitions }) => (
        <g class={transitions.some(wasTaken) ? 'arrow taken' : 'arrow'}>
          <title>{transitions.map(describe).join('\n')}</title>
          <path d={path} marker-end={`url(#${props.markerId})`} />
          <text {...labelAt}>{label}</text>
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
