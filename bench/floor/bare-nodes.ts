/** Three bare nodes, and connections to them. */
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePorts } from '../../test/interop/peers/free-ports.ts';
import { launch } from '../../test/interop/peers/program.ts';
import { BROKER_COUNT } from '../systems/cluster.ts';
import { openSocket } from '../wire/framed-socket.ts';
import type { Connection } from '../wire/protocol.ts';
import { ACKNOWLEDGEMENT } from './frames.ts';

const PROGRAM = fileURLToPath(new URL('./bare-node.js', import.meta.url));

/** All that a node's writes can reach, so that none of them grows its file. */
const FILE_BYTES = 24 * 1024 * 1024;

export class BareNodes {
  /** Of the last start. */
  launchedAtMs = 0;
  readonly #files: string[];
  readonly #sockets: Connection[] = [];
  #children: ChildProcess[] = [];
  #ports: number[] = [];

  constructor(folder: string) {
    this.#files = Array.from({ length: BROKER_COUNT }, (_, node) => join(folder, `bare-${node}`));
  }

  get processes() {
    return this.#children.map(({ pid }, id) => ({ id, pid }));
  }

  async start(): Promise<void> {
    await this[Symbol.asyncDispose]();
    for (const file of this.#files)
      await writeFile(file, Buffer.alloc(FILE_BYTES), { flush: true });
    this.#ports = await freePorts(2 * BROKER_COUNT);
    const peerPorts = this.#ports.splice(BROKER_COUNT);
    this.launchedAtMs = performance.now();
    this.#children = this.#files.map((file, node) => {
      const ports = [this.#ports[node], peerPorts[node], ...peerPorts.toSpliced(node, 1)];
      return launch({ program: process.execPath, args: [PROGRAM, file, ...ports.map(String)] });
    });
    await Promise.all(this.#children.map(({ stdout }) => once(stdout!, 'data')));
  }

  /**
   * Gives a function that sends a request, and resolves with its answer. `took` hears how many bytes
   * of frames arrive, which are not kept. The connection lasts until the nodes are told to `hangUp`.
   */
  connect(index: number, took?: (byteCount: number) => void): (request: Buffer) => Promise<void> {
    const waiting: { resolve(): void; reject(error: Error): void }[] = [];
    const prefix = Buffer.alloc(ACKNOWLEDGEMENT.length);
    let [prefixCount, leftBytes] = [0, 0];
    const receive = (bytes: Buffer) => {
      for (let at = 0; at < bytes.length;) {
        if (prefixCount < prefix.length) {
          prefix[prefixCount++] = bytes[at++]!;
          if (prefixCount < prefix.length) continue;
          leftBytes = prefix.readUInt32BE();
        }
        const byteCount = Math.min(leftBytes, bytes.length - at);
        took?.(byteCount);
        at += byteCount;
        if ((leftBytes -= byteCount) > 0) continue;
        prefixCount = 0;
        waiting.shift()?.resolve();
      }
    };
    const failed = (error: Error) => waiting.splice(0).forEach((each) => each.reject(error));
    const socket = openSocket(
      `127.0.0.1:${this.#ports[index % BROKER_COUNT]}`,
      undefined,
      receive,
      failed,
    );
    this.#sockets.push(socket);
    return (request) =>
      new Promise((resolve, reject) => {
        waiting.push({ resolve, reject });
        socket.send(request);
      });
  }

  hangUp(): void {
    for (const socket of this.#sockets.splice(0)) socket.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.hangUp();
    const living = this.#children.splice(0).filter((child) => child.kill('SIGKILL'));
    await Promise.all(living.map((child) => once(child, 'exit')));
    for (const file of this.#files) await rm(file, { force: true });
  }
}
