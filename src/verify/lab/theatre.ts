import { KeelsonError, unwrap } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../model/internal-topics.ts';
import { History, type Operation, type Request } from '../history.ts';
import { SimulatedCluster, type ClusterOptions } from '../simulator/simulated-cluster.ts';
import { orRefusal } from '../workloads/recorder.ts';
import { AUDITOR, Recorder } from './trace/recorder.ts';
import type { Lane } from './trace/trace.ts';

export const SETUP_TIMEOUT_MS = 10_000;

/** Stories put leaders on node 1, so that a leader's death is not the controller's too. */
const CONTROLLER = 3;

export const logOf = (topic: string): string => `${topic}/0`;

/** A client or an outside system, as the final audit needs to know it. */
export interface Member {
  /** Ends whatever it has under way. */
  finish(): Promise<void> | void;
}

/** Behind the scenes of one run: the cluster, its history and its recorder. */
export class Theatre {
  readonly recorder = new Recorder();
  readonly cluster: SimulatedCluster;
  readonly history: History;
  readonly topics: string[] = [];
  readonly members: Member[] = [];
  readonly transactionalIds = new Set<string>();
  readonly groups = new Set<string>();
  /** What heals the network. */
  readonly mends: (() => void)[] = [];
  readonly #written = new Set<string>();

  constructor(options: ClusterOptions) {
    this.recorder.isRecording = false;
    this.cluster = new SimulatedCluster({
      ...options,
      witness: this.recorder,
      settings: {
        'offsets.topic.num.partitions': '1',
        'transaction.state.log.num.partitions': '1',
        'auto.leader.rebalance.enable': 'false',
      },
    });
    this.history = new History(() => this.cluster.scheduler.nowMs);
  }

  /** Does what a cluster otherwise does on first use, which would only clutter a story. */
  async open(): Promise<void> {
    const { cluster } = this;
    await cluster.start();
    const { operations } = cluster.node(CONTROLLER);
    const client = cluster.client();
    await client.transferQuorumLeadership(CONTROLLER);
    await client.close();
    await cluster.until('the controller has moved', () =>
      cluster.nodes.every((node) => node.operations.controllerId === CONTROLLER),
    );
    for (const topic of [TRANSACTIONS_TOPIC, OFFSETS_TOPIC] as const) {
      unwrap(await operations.findCoordinator(topic, 'lab', SETUP_TIMEOUT_MS));
    }
  }

  admit(member: Member, lane: Lane): void {
    const { name } = lane;
    const taken = [AUDITOR, ...this.recorder.cast.map((one) => one.name)];
    if (
      !/^[\p{L}\d][\p{L}\d _-]{0,23}$/u.test(name) ||
      /^node-\d+$/.test(name) ||
      taken.includes(name)
    ) {
      const message = `${quote(String(name))} cannot name a client. Give each a name of its own, of up to 24 letters, digits and hyphens.`;
      throw new KeelsonError('INVALID_REQUEST', message);
    }
    this.recorder.cast.push(lane);
    this.members.push(member);
  }

  /** The checkers tell records apart by their values. */
  claim(topic: string, value: string): void {
    const refuse = (message: string) => new KeelsonError('INVALID_REQUEST', message);
    if (!this.topics.includes(topic)) throw refuse(`There is no topic ${quote(String(topic))}.`);
    if (typeof value !== 'string' || value === '') throw refuse('A value must be some text.');
    const key = `${topic} ${value}`;
    if (this.#written.has(key)) {
      throw refuse(
        `${quote(value)} was sent to ${topic} before. The checkers need each value to be new.`,
      );
    }
    this.#written.add(key);
  }

  /** Puts an operation in the history, and its outcome in the trace. A refusal is an outcome. */
  async attempt<const Given extends Request>(
    client: string,
    request: Given,
    action: () => Promise<Partial<Operation<Given['type']>> | void>,
  ): Promise<Operation<Given['type']>> {
    const operation = this.history.invoke(client, request);
    const result = await orRefusal(action());
    if (result instanceof KeelsonError) this.history.fail(operation, result);
    else this.history.succeed(operation, result ?? {});
    this.recorder.addOutcome(operation);
    return operation;
  }
}
