/** What a client and a bare node say to each other. A frame follows its size, in four bytes. */

/** A request's first byte. After `tail`, its connection gets every write once that is committed. */
export const frameKind = { write: 0, read: 1, tail: 2 } as const;

/** What one `read` gives. */
export const READ_BYTES = 2 * 1024 * 1024;

export function sizePrefix(size: number, prefixBytes = 4): Buffer {
  const prefix = Buffer.allocUnsafe(prefixBytes).fill(0);
  prefix.writeUInt32BE(size, prefixBytes - 4);
  return prefix;
}

/** An empty frame. */
export const ACKNOWLEDGEMENT = sizePrefix(0);
