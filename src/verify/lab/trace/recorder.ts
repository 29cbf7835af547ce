import type { Machines } from '../../../actors/machines.ts';
import type { Log } from '../../../model/log.ts';
import type { Anomaly } from '../../checkers/anomaly.ts';
import type { Operation } from '../../history.ts';
import { describeEchoes, describeOperation } from '../../report/wording.ts';
import type { SimulatedCluster } from '../../simulator/simulated-cluster.ts';
import type { OpenStream } from '../../simulator/simulated-network.ts';
import type { SimulatedNode } from '../../simulator/simulated-node.ts';
import type { Witness } from '../../simulator/witness.ts';
import { ActorWatch } from './actor-watch.ts';
import { BatchWords } from './batch-words.ts';
import { ClientMessages } from './client-messages.ts';
import { describeEvent } from './event-words.ts';
import { PeerMessages } from './peer-messages.ts';
import type { Change, Finding, Lane, MessageWords, Step, Trace, Words } from './trace.ts';

/** What left in one piece, and arrives in one. */
export interface Parcel {
  readonly stream: OpenStream;
  readonly from: string;
  readonly to: string;
  readonly messages: readonly MessageWords[];
  readonly sentMs: number;
  arrivedMs?: number;
  /** It was held up on purpose, however briefly. */
  isHeld?: boolean;
}

interface Entry {
  step: Step;
  readonly changes: Change[];
  /** Set where a message is sent. Whether that gets a step is known only at the end. */
  readonly leaving?: Parcel;
  readonly operation?: Operation | undefined;
}

/** The client that reads every replica back at the end. */
export const AUDITOR = 'audit';

/** The network alone never takes this long. */
const LATE_MS = 300;

const TONES = { ok: 'good', failed: 'bad', unknown: 'warn' } as const;

function wordsOf(operation: Operation): string {
  const { outcome, code } = operation;
  const words = describeOperation(operation).replace(/^call /, '');
  if (outcome === 'ok') return words.includes(' → ') ? words : `${words} → ok`;
  return `${words} → ${outcome === 'failed' ? 'failed' : 'outcome unknown'}${code ? ` (${code})` : ''}`;
}

const isLate = ({ sentMs, arrivedMs = Infinity, isHeld }: Parcel) =>
  isHeld === true || arrivedMs - sentMs > LATE_MS;

/** Makes a trace of the run that it witnesses. */
export class Recorder implements Witness {
  /** Each hears of a parcel when it leaves, and again when it arrives. */
  readonly listeners = new Set<(parcel: Parcel) => void>();
  /** The clients and outside systems that get a lane even if they send nothing, in order. */
  readonly cast: Lane[] = [];
  /** Messages to and from these are routine. */
  readonly unheeded = new Set([AUDITOR]);
  /** While this is false, no step is kept. */
  isRecording = true;
  readonly #words = new BatchWords();
  readonly #watch = new ActorWatch(this.#words);
  readonly #streams = new WeakMap<OpenStream, ClientMessages | PeerMessages>();
  readonly #underWay = new WeakMap<Buffer, Parcel>();
  readonly #entries: Entry[] = [];
  #cluster!: SimulatedCluster;
  /** The last step, until its immediate effects are noted. */
  #unsettled: Entry | undefined;
  #lastArrival: Entry[] = [];
  #events = 0;
  #heartbeats = 0;

  begin(cluster: SimulatedCluster): void {
    this.#cluster = cluster;
  }

  nodeStarts(nodeId: number, machines: Machines): Machines {
    return this.#watch.wrap(this.#cluster.node(nodeId), machines);
  }

  sent(stream: OpenStream, from: string, to: string, bytes: Buffer): void {
    const messages = this.#describe(stream, from, to, bytes);
    if (!messages || !this.isRecording) return;
    if (messages.length === 0) {
      this.#heartbeats++;
      return;
    }
    const parcel = { stream, from, to, messages, sentMs: this.#nowMs };
    this.#underWay.set(bytes, parcel);
    this.#noteEvents();
    for (const step of this.#stepsOf(parcel))
      this.#entries.push({ step, changes: [], leaving: parcel });
    for (const listener of this.listeners) listener(parcel);
  }

  delivered(bytes: Buffer): void {
    const parcel = this.#underWay.get(bytes);
    this.#lastArrival = [];
    if (!parcel) return this.catchUp();
    parcel.arrivedMs = this.#nowMs;
    this.#add(this.#stepsOf(parcel, isLate(parcel) ? 'late' : undefined));
    this.#lastArrival = this.#entries.slice(-parcel.messages.length);
    for (const listener of this.listeners) listener(parcel);
  }

  dropped(host: string, what: 'request' | 'reply'): void {
    if (what === 'request')
      this.add({ kind: 'note', from: host, text: 'has a request lost on its way', tone: 'bad' });
    else for (const entry of this.#lastArrival) entry.step = { ...entry.step, fate: 'lost' };
  }

  /** A step that is no message of the cluster's. What it describes is done next. */
  add(step: Omit<Step, 'atMs' | 'layer'> & Partial<Words>, operation?: Operation): void {
    this.#add([{ layer: 'story', ...step, atMs: this.#nowMs }], operation);
  }

  /** An operation has ended. A plain success only repeats the reply before it. */
  addOutcome(operation: Operation): void {
    const layer = operation.outcome === 'ok' && !('records' in operation) ? 'routine' : 'story';
    const words = { text: wordsOf(operation), tone: TONES[operation.outcome] };
    this.add({ kind: 'outcome', from: operation.client, layer, ...words }, operation);
  }

  /** Gives the last step its effects, and then a step to each event that was logged since. */
  catchUp(): void {
    this.#noteEvents();
    this.#unsettled?.changes.push(...this.#watch.changes());
    this.#unsettled = undefined;
  }

  logOn(node: SimulatedNode, name: string): Log | undefined {
    return this.#watch.logOn(node, name);
  }

  finish(anomalies: readonly Anomaly[]): Trace {
    this.catchUp();
    const kept = this.#entries.filter(({ leaving }) => !leaving || this.#isStuck(leaving));
    const startMs = kept[0]?.step.atMs ?? 0;
    const findings = anomalies.map((anomaly) => findingOf(anomaly, kept));
    const inProof = new Set(findings.flatMap(({ proof }) => proof.map(({ step }) => step)));
    const steps = kept.map(({ step, changes, leaving }, index): Step => ({
      ...step,
      ...(inProof.has(index) && { layer: 'story' }),
      atMs: step.atMs - startMs,
      ...(leaving && {
        fate: leaving.arrivedMs === undefined && !leaving.isHeld ? 'lost' : 'held',
      }),
      ...(changes.length > 0 && { changes }),
    }));
    const { actors, charts, tree } = this.#watch;
    return {
      lanes: this.#lanesOf(steps),
      steps,
      actors,
      charts,
      batches: tree.batches,
      findings,
      heartbeats: this.#heartbeats,
    };
  }

  get #nowMs(): number {
    return this.#cluster.scheduler.nowMs;
  }

  /** One that has only just left is neither lost nor held. */
  #isStuck(parcel: Parcel): boolean {
    return isLate({ ...parcel, arrivedMs: parcel.arrivedMs ?? this.#nowMs });
  }

  #describe(stream: OpenStream, from: string, to: string, bytes: Buffer) {
    let reader = this.#streams.get(stream);
    if (!reader) {
      const isPeer = this.#cluster.nodes.some(({ endpoints }) => endpoints.peer === stream.address);
      reader = isPeer ? new PeerMessages(this.#words) : new ClientMessages(this.#words);
      this.#streams.set(stream, reader);
    }
    return reader instanceof PeerMessages
      ? reader.describe(bytes, from, to)
      : reader.describe(bytes, from === stream.dialler);
  }

  #stepsOf({ from, to, messages }: Parcel, fate?: 'late'): Step[] {
    const atMs = this.#nowMs;
    const isRoutine = this.unheeded.has(from) || this.unheeded.has(to);
    return messages.map(({ layer, text, detail, tone }) => {
      // A stale copy or vote is for a session or an election that is over.
      const isStale = fate === 'late' && layer !== 'story';
      return {
        kind: 'message',
        layer: isRoutine || isStale ? 'routine' : layer,
        atMs,
        from,
        to,
        text,
        detail,
        tone,
        fate,
      };
    });
  }

  #add(steps: readonly Step[], operation?: Operation): void {
    if (!this.isRecording) return void (this.#events = this.#cluster.log.events.length);
    this.catchUp();
    const entries = steps.map((step) => ({ step, changes: [], operation }));
    this.#entries.push(...entries);
    this.#unsettled = entries[0];
    queueMicrotask(() => this.catchUp());
  }

  #noteEvents(): void {
    const { events } = this.#cluster.log;
    for (; this.#events < events.length; this.#events++) {
      const step = this.isRecording && describeEvent(events[this.#events]!);
      if (!step) continue;
      const entry = { step, changes: [] };
      this.#entries.push(entry);
      if (this.#unsettled) continue;
      this.#unsettled = entry;
      queueMicrotask(() => this.catchUp());
    }
  }

  #lanesOf(steps: readonly Step[]): Lane[] {
    const nodes = this.#cluster.nodes.map(({ host }): Lane => ({ name: host, kind: 'node' }));
    const known = new Set([...this.cast, ...nodes].map(({ name }) => name));
    const others = [...new Set(steps.flatMap(({ from, to }) => [from, to]))].flatMap((name) =>
      name === undefined || known.has(name) ? [] : [{ name, kind: 'client' } as const],
    );
    const isAuditor = ({ name }: Lane) => name === AUDITOR;
    const before = [...this.cast, ...others].filter((lane) => !isAuditor(lane));
    const outside = before.filter(({ kind }) => kind === 'outside');
    return [...new Set([...outside, ...before]), ...nodes, ...others.filter(isAuditor)];
  }
}

/** An operation with no step of its own is placed at the last that its client saw of it. */
function findingOf(
  { kind, explanation, proof, echoes }: Anomaly,
  entries: readonly Entry[],
): Finding {
  const placeOf = (operation: Operation) => {
    const own = entries.findIndex((entry) => entry.operation === operation);
    if (own >= 0) return own;
    const { client, invokedMs, completedMs = invokedMs } = operation;
    const end = entries.findLastIndex(({ step }) => step.atMs <= completedMs);
    const seen = entries.findLastIndex(
      ({ step }, index) => index <= end && step.atMs >= invokedMs && step.to === client,
    );
    return Math.max(0, seen >= 0 ? seen : end);
  };
  const lines = proof.map((operation) => {
    return {
      text: `${operation.client}: ${wordsOf(operation)}`,
      step: placeOf(operation),
    };
  });
  return {
    kind,
    explanation: echoes ? `${explanation} (${describeEchoes(echoes).trim()})` : explanation,
    proof: lines.sort((left, right) => left.step - right.step),
  };
}
