import { spawn } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { KeelsonError } from '../../model/errors.ts';
import type { LocalMember } from '../../server/local-layout.ts';
import {
  exitCause,
  MAIN,
  nodeArguments,
  nodeFolder,
  stderrPath,
  writeProperties,
} from '../../server/node-folder.ts';
import { remark } from '../output.ts';
import { withProgress } from '../progress.ts';
import { ClusterFolder, type ClusterRequest } from './cluster-folder.ts';
import { askKeeper, startKeeper } from './keeper-link.ts';
import { findNodeProcesses, stopNodes } from './node-processes.ts';

const JOIN_TIMEOUT_MS = 60_000;
const PROBE_TIMEOUT_MS = 1000;
const POLL_MS = 50;

/** Resolves once every node runs and is registered. A new cluster that fails leaves nothing behind. */
export async function bringUp(dir: string, request: ClusterRequest): Promise<ClusterFolder> {
  const running = findNodeProcesses(dir).length > 0;
  if (ClusterFolder.exists(dir)) {
    const folder = ClusterFolder.open(dir);
    folder.amend(request);
    if (running && request.set)
      remark('Nodes that are running take the settings when they restart.');
    await startDeadNodes(folder);
    return folder;
  }
  if (running) {
    throw new KeelsonError(
      'DATA_FOLDER_UNUSABLE',
      `Nodes of a deleted cluster still run in ${dir}. Stop them with "keelson cluster down".`,
    );
  }
  const folder = ClusterFolder.create(dir, request);
  try {
    await startDeadNodes(folder);
  } catch (error) {
    await stopNodes(dir);
    folder.remove();
    throw error;
  }
  return folder;
}

/** Starts whichever of these nodes do not run, and resolves once all of them have joined. */
export async function startDeadNodes(
  folder: ClusterFolder,
  members = folder.members,
): Promise<void> {
  if (folder.takesFaults) await startKeeper(folder.dir);
  await folder.security?.addNode();
  const deadline = AbortSignal.timeout(JOIN_TIMEOUT_MS);
  const awaited = new Set(members.map(({ id }) => id));
  const describe = () => `Waiting for node ${[...awaited].join(', ')} to join`;
  const letGo = new AbortController();
  setMaxListeners(2 * members.length, letGo.signal);
  const launched = new Map<number, Promise<void>>();

  async function watch(): Promise<void> {
    // A node that was killed a moment ago can still look alive, so each round looks again.
    while (awaited.size > 0) {
      if (deadline.aborted) {
        const message = `${describe()} took over ${JOIN_TIMEOUT_MS / 1000} s.`;
        throw new KeelsonError('TIMED_OUT', message);
      }
      const alive = new Set(findNodeProcesses(folder.dir).map(({ id }) => id));
      for (const member of members) {
        if (alive.has(member.id) || launched.has(member.id)) continue;
        awaited.add(member.id);
        const ready = launch(folder, member, letGo.signal).then(
          () => void awaited.delete(member.id),
        );
        launched.set(member.id, ready);
      }
      const starting = [...launched].filter(([id]) => awaited.has(id)).map(([, ready]) => ready);
      if (starting.length > 0) await Promise.race([Promise.all(starting), sleep(POLL_MS)]);
      else await probe();
    }
  }

  /** A node that was already running says nothing to us, so the cluster is asked about it. */
  async function probe(): Promise<void> {
    for (const id of await unfencedNodes(folder)) awaited.delete(id);
    if (awaited.size > 0) await sleep(POLL_MS);
  }

  try {
    await withProgress(describe, watch());
  } finally {
    letGo.abort();
  }
}

async function unfencedNodes({ members, security }: ClusterFolder): Promise<number[]> {
  const bootstrap = members.map(({ grpc }) => grpc).join(',');
  const { Client } = await import('../../client/index.ts');
  const client = new Client({
    bootstrap,
    timeoutMs: PROBE_TIMEOUT_MS,
    ...(await security?.admin()),
  });
  try {
    const { brokers } = await client.describeCluster();
    return brokers.filter(({ fenced }) => !fenced).map(({ id }) => id);
  } catch (error) {
    if (error instanceof KeelsonError && error.retriable) return [];
    throw error;
  } finally {
    await client.close();
  }
}

/** Starts a detached node. Resolves when it prints that it is ready, and rejects if it exits first. */
function launch(folder: ClusterFolder, member: LocalMember, letGo: AbortSignal): Promise<void> {
  const { dir } = folder;
  const { id } = member;
  writeProperties(dir, id, folder.settingsOf(member));
  if (folder.takesFaults) {
    return askKeeper(dir, 'launch', member, letGo).catch((error: unknown) => {
      if (!letGo.aborted) throw error;
    });
  }
  const stderr = openSync(stderrPath(dir, id), 'w');
  const child = spawn(process.execPath, [MAIN, ...nodeArguments(dir, id)], {
    cwd: nodeFolder(dir, id),
    detached: true,
    stdio: ['ignore', 'pipe', stderr],
  });
  closeSync(stderr);
  child.unref();
  letGo.addEventListener('abort', () => child.stdout?.destroy());
  return new Promise((resolve, reject) => {
    child.stdout?.once('data', () => resolve());
    child.once('error', reject);
    child.once('exit', (code, signal) => {
      if (!letGo.aborted) reject(exitCause(dir, id, 'did not start', signal ?? `status ${code}`));
    });
  });
}
