import { randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { KeelsonError } from '../../model/errors.ts';
import { newUuid } from '../../model/ids.ts';
import type { SettingTexts } from '../../model/settings.ts';
import { refuseFileAsFolder } from '../../server/folder-check.ts';
import {
  checkLocalCluster,
  defaultPorts,
  LOOPBACK,
  type LocalMember,
} from '../../server/local-layout.ts';

const PLAN_FILE = 'cluster.json';
const DEFAULT_NODE_COUNT = 3;

/** gRPC, peers, Kafka and HTTP. */
const PORTS_PER_NODE = 4;

export interface ClusterRequest {
  readonly nodes?: number;
  readonly basePort?: number;
  readonly set?: SettingTexts;
}

interface Plan {
  readonly nodes: number;
  readonly basePort?: number | undefined;
  readonly settings: SettingTexts;
}

const unusable = (message: string) => new KeelsonError('DATA_FOLDER_UNUSABLE', message);

export const nodeFolder = (dir: string, id: number): string => join(dir, `node-${id}`);

/** The folder of a local cluster: `cluster.json`, and a folder for each node. */
export class ClusterFolder {
  readonly dir: string;
  readonly members: readonly LocalMember[];
  #plan: Plan;
  #madeDir = false;

  private constructor(dir: string, plan: Plan) {
    checkLocalCluster(plan.nodes, plan.settings);
    this.dir = resolve(dir);
    this.#plan = plan;
    this.members = Array.from({ length: plan.nodes }, (_, index) => layOut(index, plan.basePort));
  }

  static exists(dir: string): boolean {
    return existsSync(join(dir, PLAN_FILE));
  }

  static open(dir: string): ClusterFolder {
    if (!ClusterFolder.exists(dir)) {
      throw unusable(`There is no cluster in ${dir}. "keelson cluster up" makes one.`);
    }
    const path = join(dir, PLAN_FILE);
    try {
      return new ClusterFolder(dir, JSON.parse(readFileSync(path, 'utf8')) as Plan);
    } catch (error) {
      throw unusable(`${path} does not describe a cluster: ${(error as Error).message}`);
    }
  }

  static create(dir: string, request: ClusterRequest): ClusterFolder {
    refuseFileAsFolder(dir);
    const { nodes = DEFAULT_NODE_COUNT, basePort, set } = request;
    const settings = { 'cluster.id': newUuid({ bytes: randomBytes }), ...set };
    const folder = new ClusterFolder(dir, { nodes, basePort, settings });
    const taken = folder.members.map(({ id }) => nodeFolder(dir, id)).find(existsSync);
    if (taken) throw unusable(`${taken} exists, but ${dir} has no ${PLAN_FILE}.`);
    folder.#madeDir = mkdirSync(dir, { recursive: true }) !== undefined;
    folder.#writePlan(PLAN_FILE, 'wx');
    return folder;
  }

  get settings(): SettingTexts {
    return this.#plan.settings;
  }

  /** Takes new settings. The voters' ids and addresses are in the metadata log, so they stay. */
  amend({ nodes, basePort, set }: ClusterRequest): void {
    const plan = this.#plan;
    const keep = (what: string, asked: unknown, has: string | number | undefined) => {
      if (asked === undefined || asked === has) return;
      const made = has === undefined ? `no ${what}` : `${what} ${has}`;
      throw unusable(`The cluster in ${this.dir} was made with ${made}, which cannot change.`);
    };
    keep('--nodes', nodes, plan.nodes);
    keep('--base-port', basePort, plan.basePort);
    keep('cluster.id', set?.['cluster.id'], plan.settings['cluster.id']);
    if (!set) return;
    checkLocalCluster(plan.nodes, set);
    this.#plan = { ...plan, settings: { ...plan.settings, ...set } };
    renameSync(this.#writePlan(`${PLAN_FILE}.new`, 'w'), join(this.dir, PLAN_FILE));
  }

  /** Undoes `create`. */
  remove(): void {
    for (const { id } of this.members) {
      rmSync(nodeFolder(this.dir, id), { recursive: true, force: true });
    }
    rmSync(join(this.dir, PLAN_FILE));
    if (this.#madeDir && readdirSync(this.dir).length === 0) rmdirSync(this.dir);
  }

  #writePlan(name: string, flag: string): string {
    const path = join(this.dir, name);
    writeFileSync(path, `${JSON.stringify(this.#plan, null, 2)}\n`, { flag, flush: true });
    return path;
  }
}

function layOut(index: number, basePort: number | undefined): LocalMember {
  const at = (port: number) => {
    if (port <= 65_535) return `${LOOPBACK}:${port}`;
    throw new KeelsonError('INVALID_REQUEST', `--base-port ${basePort} leaves too few ports.`);
  };
  const first = (basePort ?? defaultPorts.GRPC) + index * PORTS_PER_NODE;
  const kafka = basePort === undefined ? defaultPorts.PLAINTEXT + index : first + 2;
  // The usual HTTP port lies below the others, so it counts down.
  const http = basePort === undefined ? defaultPorts.HTTP - index : first + 3;
  // Each node runs in its own folder, so the cluster's folder can be moved.
  return {
    id: index + 1,
    dataDir: 'data',
    grpc: at(first),
    peer: at(first + 1),
    kafka: at(kafka),
    http: at(http),
  };
}
