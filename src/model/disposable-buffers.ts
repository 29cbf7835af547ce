/**
 * Large buffers that their last user frees at once, so that the next allocation gets the same warm
 * memory. Left to the garbage collector, they cost page faults, and a full collection every 64 MiB.
 *
 * Nobody has to dispose of one. Doing so empties every view of it, so a view that was kept by
 * mistake can never show the bytes of the memory's next user.
 */

/** Below this, freeing costs more than it saves. */
const MIN_DISPOSABLE_BYTES = 64 * 1024;

const disposable = new WeakSet<ArrayBufferLike>();

/** What is transferred to a closed port is freed. Node 20 has no `ArrayBuffer.prototype.transfer`. */
let closedPort: InstanceType<typeof MessagePort> | undefined;

function newClosedPort() {
  const { port1 } = new MessageChannel();
  port1.close();
  return port1;
}

/** Its bytes are not zeroed. All views of it must go to one owner. */
export function allocateDisposable(byteCount: number): Buffer {
  if (byteCount < MIN_DISPOSABLE_BYTES) return Buffer.allocUnsafe(byteCount);
  const bytes = Buffer.allocUnsafeSlow(byteCount);
  disposable.add(bytes.buffer);
  return bytes;
}

/**
 * Frees the disposable buffers that these are views of, and leaves all others alone. The system
 * reads by address, so a write of any of them to a socket or a file must have ended.
 */
export function dispose(views: Iterable<Uint8Array>): void {
  for (const { buffer } of views) {
    if (!disposable.delete(buffer)) continue;
    (closedPort ??= newClosedPort()).postMessage(undefined, [buffer as ArrayBuffer]);
  }
}
