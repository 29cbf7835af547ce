/**
 * The least that a replicated log must do, in Node: take frames from sockets, send each turn's
 * frames to two peers as one gRPC message, write them with a sync on all three, and acknowledge.
 * It parses and checks nothing, and overwrites one small file again and again.
 *
 * Its arguments are that file, its two ports, and its peers' ports.
 */
import { once } from 'node:events';
import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import * as http2 from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { FrameSplitter } from '../../src/model/frame-splitter.ts';
import { ACKNOWLEDGEMENT, frameKind, READ_BYTES, sizePrefix } from './frames.ts';

const FILE_BYTES = 16 * 1024 * 1024;
const WINDOW_BYTES = 32 * 1024 * 1024;
const GRPC_PREFIX_BYTES = 5;
const SESSION = { settings: { initialWindowSize: WINDOW_BYTES }, maxSessionMemory: 1024 };

const [path, clientPort, peerPort, ...otherPorts] = process.argv.slice(2);
const file = await open(path!, constants.O_RDWR | constants.O_CREAT | constants.O_DSYNC);

const byteCountOf = (pieces: readonly Buffer[]) =>
  pieces.reduce((sum, { length }) => sum + length, 0);

/** Gathers items, and hands over all that came in one turn or while the last lot was handled. */
function inLots<Item>(handle: (items: Item[]) => unknown): (item: Item) => void {
  const waiting: Item[] = [];
  let isBusy = false;
  const drain = async () => {
    while (waiting.length > 0) await handle(waiting.splice(0));
    isBusy = false;
  };
  return (item) => {
    waiting.push(item);
    if (!isBusy) setImmediate(() => void drain());
    isBusy = true;
  };
}

function onFrames(stream: NodeJS.EventEmitter, prefixBytes: number, take: (frame: Buffer) => void) {
  const frames = new FrameSplitter(WINDOW_BYTES, prefixBytes);
  stream
    .on('error', () => {})
    .on('data', (chunk: Buffer) => {
      frames.push(chunk);
      for (let frame; (frame = frames.next());) take(frame);
    });
}

function send(stream: Socket | http2.Http2Stream, prefixBytes: number, pieces: readonly Buffer[]) {
  stream.cork();
  stream.write(sizePrefix(byteCountOf(pieces), prefixBytes));
  for (const piece of pieces) stream.write(piece);
  stream.uncork();
}

let position = 0;
const store = inLots<{ pieces: Buffer[]; synced: () => void }>(async (writes) => {
  const { bytesWritten } = await file.writev(
    writes.flatMap(({ pieces }) => pieces),
    position,
  );
  position = (position + bytesWritten) % FILE_BYTES;
  for (const { synced } of writes) synced();
});

const peerServer = http2.createServer(SESSION).listen(Number(peerPort), '127.0.0.1');
peerServer.on('session', (session) => session.setLocalWindowSize(WINDOW_BYTES));
peerServer.on('stream', (call) => {
  call.respond({ 'content-type': 'application/grpc' });
  const synced = () => call.write(sizePrefix(0, GRPC_PREFIX_BYTES));
  onFrames(call, GRPC_PREFIX_BYTES, (message) => store({ pieces: [message], synced }));
});

function dial(port: string) {
  const call = http2.connect(`http://127.0.0.1:${port}`, SESSION).request({ ':method': 'POST' });
  const waiting: (() => void)[] = [];
  onFrames(call, GRPC_PREFIX_BYTES, () => waiting.shift()!());
  return (pieces: Buffer[], synced: () => void) => {
    waiting.push(synced);
    send(call, GRPC_PREFIX_BYTES, pieces);
  };
}

let followers: ReturnType<typeof dial>[] | undefined;
let reader: Socket | undefined;

const replicate = inLots<{ frame: Buffer; writer: Socket }>((writes) => {
  followers ??= otherPorts.map(dial);
  const pieces = writes.map(({ frame }) => frame);
  let missingCount = followers.length + 1;
  const synced = () => {
    if (--missingCount > 0) return;
    if (reader?.writable) send(reader, ACKNOWLEDGEMENT.length, pieces);
    for (const { writer } of writes) writer.write(ACKNOWLEDGEMENT);
  };
  for (const follow of followers) follow(pieces, synced);
  store({ pieces, synced });
});

const backlog = Buffer.alloc(READ_BYTES);

async function serveRead(socket: Socket): Promise<void> {
  await file.read(backlog, 0, READ_BYTES, (position = (position + READ_BYTES) % FILE_BYTES));
  send(socket, ACKNOWLEDGEMENT.length, [backlog]);
}

const server = createServer({ noDelay: true }, (socket) =>
  onFrames(socket, ACKNOWLEDGEMENT.length, (frame) => {
    if (frame[0] === frameKind.write) replicate({ frame, writer: socket });
    else if (frame[0] === frameKind.read) void serveRead(socket);
    else (reader = socket).write(ACKNOWLEDGEMENT);
  }),
).listen(Number(clientPort), '127.0.0.1');

await Promise.all([once(server, 'listening'), once(peerServer, 'listening')]);
console.log('ready');
