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
  memberSettings,
  refuseSecureFaults,
  type LocalMember,
} from '../../server/local-layout.ts';
import { DATA_FOLDER, nodeFolder } from '../../server/node-folder.ts';
import { SecurityFolder } from '../../server/security-folder.ts';

const PLAN_FILE = 'cluster.json';
const DEFAULT_NODE_COUNT = 3;

/** gRPC, peers, Kafka and HTTP. */
const PORTS_PER_NODE = 4;

export interface ClusterRequest {
  readonly nodes?: number;
  readonly basePort?: number;
  readonly set?: SettingTexts;
  readonly faults?: boolean;
  readonly secure?: boolean;
}

interface Plan {
  /** How many nodes it began with. */
  readonly founders: number;
  /** Ids count from 1, and one that is removed is never given again. */
  readonly lastId: number;
  readonly removed: readonly number[];
  readonly basePort?: number | undefined;
  readonly faults?: boolean | undefined;
  readonly secure?: boolean | undefined;
  readonly settings: SettingTexts;
}

const unusable = (message: string) => new KeelsonError('DATA_FOLDER_UNUSABLE', message);

/** The folder of a local cluster: `cluster.json`, and a folder for each node. */
export class ClusterFolder {
  readonly dir: string;
  #plan: Plan;
  #madeDir = false;

  private constructor(dir: string, plan: Plan) {
    checkPlan(plan);
    this.dir = resolve(dir);
    this.#plan = plan;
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
    const { nodes = DEFAULT_NODE_COUNT, basePort, faults, secure, set } = request;
    const settings = { 'cluster.id': newUuid({ bytes: randomBytes }), ...set };
    const plan = {
      founders: nodes,
      lastId: nodes,
      removed: [],
      basePort,
      faults,
      secure,
      settings,
    };
    const folder = new ClusterFolder(dir, plan);
    const taken = folder.members.map(({ id }) => nodeFolder(dir, id)).find(existsSync);
    if (taken) throw unusable(`${taken} exists, but ${dir} has no ${PLAN_FILE}.`);
    folder.#madeDir = mkdirSync(dir, { recursive: true }) !== undefined;
    folder.#writePlan(PLAN_FILE, 'wx');
    return folder;
  }

  get members(): LocalMember[] {
    return membersOf(this.#plan);
  }

  /** Its nodes run behind proxies, under a process that takes `keelson cluster fault`. */
  get takesFaults(): boolean {
    return this.#plan.faults === true;
  }

  /** Undefined unless the cluster is secure. */
  get security(): SecurityFolder | undefined {
    return this.#plan.secure ? new SecurityFolder(join(this.dir, 'security')) : undefined;
  }

  member(id: number): LocalMember {
    const member = this.members.find((one) => one.id === id);
    if (member) return member;
    throw new KeelsonError('INVALID_REQUEST', `The cluster in ${this.dir} has no node ${id}.`);
  }

  settingsOf(member: LocalMember): SettingTexts {
    const founders = membersOf({ ...this.#plan, lastId: this.#plan.founders, removed: [] });
    return {
      ...this.#plan.settings,
      ...memberSettings(member, founders, this.security?.settingsOf()),
    };
  }

  /** Takes new settings and more nodes. Addresses are in the metadata log, so they stay. */
  amend({ nodes, basePort, faults, secure, set }: ClusterRequest): void {
    const plan = this.#plan;
    const keep = (what: string, asked: unknown, has: string | number | boolean | undefined) => {
      if (asked === undefined || asked === has) return;
      const made = has === undefined ? `no ${what}` : `${what} ${has}`;
      throw unusable(`The cluster in ${this.dir} was made with ${made}, which cannot change.`);
    };
    keep('--base-port', basePort, plan.basePort);
    keep('--faults', faults, plan.faults);
    keep('--secure', secure, plan.secure);
    keep('cluster.id', set?.['cluster.id'], plan.settings['cluster.id']);
    const count = this.members.length;
    const added = (nodes ?? count) - count;
    if (added < 0) {
      throw unusable(
        `The cluster in ${this.dir} has ${count} nodes. "keelson cluster remove" takes one away.`,
      );
    }
    if (!set && added === 0) return;
    this.#replacePlan({
      ...plan,
      lastId: plan.lastId + added,
      settings: { ...plan.settings, ...set },
    });
  }

  /** From now on the node is neither listed nor started. Its folder stays. */
  forget(id: number): void {
    this.#replacePlan({ ...this.#plan, removed: [...this.#plan.removed, this.member(id).id] });
  }

  /** Undoes `create`. */
  remove(): void {
    for (const { id } of this.members) {
      rmSync(nodeFolder(this.dir, id), { recursive: true, force: true });
    }
    if (this.security && this.#madeDir)
      rmSync(this.security.path, { recursive: true, force: true });
    rmSync(join(this.dir, PLAN_FILE));
    if (this.#madeDir && readdirSync(this.dir).length === 0) rmdirSync(this.dir);
  }

  #replacePlan(plan: Plan): void {
    checkPlan(plan);
    this.#plan = plan;
    renameSync(this.#writePlan(`${PLAN_FILE}.new`, 'w'), join(this.dir, PLAN_FILE));
  }

  #writePlan(name: string, flag: string): string {
    const path = join(this.dir, name);
    writeFileSync(path, `${JSON.stringify(this.#plan, null, 2)}\n`, { flag, flush: true });
    return path;
  }
}

function membersOf({ lastId, removed, basePort }: Plan): LocalMember[] {
  const all = Array.from({ length: lastId }, (_, index) => layOut(index, basePort));
  return all.filter(({ id }) => !removed.includes(id));
}

function checkPlan(plan: Plan): void {
  refuseSecureFaults(plan);
  checkLocalCluster(plan.lastId - plan.removed.length, plan.settings);
  layOut(plan.lastId - 1, plan.basePort);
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
  return {
    id: index + 1,
    dataDir: DATA_FOLDER,
    grpc: at(first),
    peer: at(first + 1),
    kafka: at(kafka),
    http: at(http),
  };
}
