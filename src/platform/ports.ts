/**
 * Everything that the broker knows of the world. Node implements these ports, and so does the
 * simulator, so the code above them is deterministic.
 */
export interface Ports {
  readonly clock: Clock;
  readonly random: Random;
  readonly disk: Disk;
  readonly network: PeerNetwork;
  readonly logger: Logger;
  /** Opens the state store, whose lock guards the data folder. Rejects if another node holds it. */
  openStateStore(): Promise<StateStore>;
}

/** Also an xstate clock. */
export interface Clock {
  /** Milliseconds since 1970. May jump, so it only stamps data. */
  now(): number;
  /** Milliseconds since an arbitrary start. Never goes back. */
  monotonicMs(): number;
  setTimeout(callback: () => void, delayMs: number): unknown;
  clearTimeout(timer: unknown): void;
  /** Runs once the input of this turn of the event loop has been handled. */
  defer(callback: () => void): void;
}

export interface Random {
  /** Uniform in [0, 1). */
  fraction(): number;
  bytes(length: number): Buffer;
}

/**
 * The data folder. Paths are relative to it and use `/`. Nothing survives power loss until it is
 * synced: content by `DiskFile.sync`, and a create, rename or remove by `syncDirectory` on its parent.
 */
export interface Disk {
  /** How many operations it works on at once. Further ones wait. */
  readonly threads: number;
  /**
   * Resolves to undefined if there is no such file. Through a `durable` handle, a write that has
   * resolved survives power loss with no `sync`; it does nothing for other writes to the file.
   */
  open(path: string, options?: { readonly durable: boolean }): Promise<DiskFile | undefined>;
  /** Creates an empty file, or empties the one that is there. */
  create(path: string): Promise<DiskFile>;
  /** The names in a directory, sorted. A missing directory is empty. */
  list(directory: string): Promise<string[]>;
  /** Its parent must exist. Does nothing if it is already there. */
  makeDirectory(path: string): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** Removes a file, or a directory with all that it holds. Does nothing if it is missing. */
  remove(path: string): Promise<void>;
  syncDirectory(path: string): Promise<void>;
  /** Of the filesystem that holds the folder. */
  space(): Promise<DiskSpace>;
}

export interface DiskSpace {
  readonly freeBytes: number;
  readonly totalBytes: number;
}

export interface DiskFile {
  size(): Promise<number>;
  /** Short only at the end of the file. */
  read(position: number, length: number): Promise<Buffer>;
  /** Writes every byte, or rejects. A file takes one write at a time. */
  write(position: number, pieces: readonly Buffer[]): Promise<void>;
  sync(): Promise<void>;
  truncate(length: number): Promise<void>;
  close(): Promise<void>;
}

/** A sorted key-value store for what can be rebuilt or cross-checked. */
export interface StateStore {
  get(key: string): Promise<Buffer | undefined>;
  entries(prefix: string): Promise<[key: string, value: Buffer][]>;
  /** Applies all changes or none, and syncs them. An undefined value deletes its key. */
  write(changes: readonly (readonly [key: string, value: Buffer | undefined])[]): Promise<void>;
  close(): Promise<void>;
}

/** Ordered, reliable, two-way streams of messages between nodes, each on its own connection. */
export interface PeerNetwork {
  /** Messages may be sent at once. A failure to connect is reported as `closed`, never synchronously. */
  dial(address: string, listener: PeerStreamListener): PeerStream;
  /** Starts taking the streams that other nodes dial. Streams dialled before that are closed. */
  accept(onStream: (stream: PeerStream) => PeerStreamListener): void;
}

export interface PeerStream {
  /** One message, in pieces that nobody alters afterwards. */
  send(...pieces: Buffer[]): void;
  /** Tries to deliver what was sent, and then ends. This end's listener hears nothing more. */
  close(): void;
}

export interface PeerStreamListener {
  message(message: Buffer): void;
  closed(): void;
}

export type LogFields = Readonly<Record<string, unknown>>;

/** `event` is a constant, dotted name such as `log.truncated`; the simulator counts rare paths by it. */
export interface Logger {
  debug(event: string, fields?: LogFields): void;
  info(event: string, fields?: LogFields): void;
  warn(event: string, fields?: LogFields): void;
  error(event: string, fields?: LogFields): void;
}
