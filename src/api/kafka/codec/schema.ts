/** The notation in which each Kafka message is described once, for all of its versions. */
import type { Uuid } from '../../../model/ids.ts';

export type WireType =
  | 'bool'
  | 'int8'
  | 'int16'
  | 'uint16'
  | 'int32'
  | 'int64'
  | 'float64'
  | 'uuid'
  | 'string'
  | 'bytes'
  | 'records'
  | { readonly element: WireType }
  | { readonly fields: Fields };

export interface Layout {
  readonly type: WireType;
  readonly since: number;
  readonly until: number;
  readonly nullableSince: number;
  /** What is read in a version without the field, and written when it is left out. */
  readonly fallback: unknown;
  readonly tag?: number;
}

/**
 * `Read` is what decoding gives and `Write` what encoding takes, where undefined means optional.
 * @public The schemas' emitted declarations name it.
 */
export class Field<Read, Write = Read> {
  declare readonly read: Read;
  declare readonly write: Write;
  readonly layout: Layout;

  constructor(layout: Layout) {
    this.layout = layout;
  }

  since(version: number): Field<Read, Write | undefined> {
    return new Field({ ...this.layout, since: version });
  }

  until(version: number): Field<Read, Write | undefined> {
    return new Field({ ...this.layout, until: version });
  }

  or(fallback: Read): Field<Read, Write | undefined> {
    return new Field({ ...this.layout, fallback });
  }

  nullable(since = 0): Field<Read | null, Write | null | undefined> {
    return new Field({ ...this.layout, nullableSince: since, fallback: null });
  }

  /** A tagged field is on the wire only when it is given. Tags that no schema names are skipped. */
  tag(tag: number): Field<Read | undefined, Write | undefined> {
    return new Field({ ...this.layout, tag, fallback: undefined });
  }
}

/** In wire order. */
export type Fields = Readonly<Record<string, Field<unknown>>>;

export type Decoded<Of extends Fields> = { readonly [Name in keyof Of]: Of[Name]['read'] };

type OptionalIn<Of extends Fields> = {
  [Name in keyof Of]: undefined extends Of[Name]['write'] ? Name : never;
}[keyof Of];

export type Draft<Of extends Fields> = {
  [Name in Exclude<keyof Of, OptionalIn<Of>>]: Of[Name]['write'];
} & { [Name in OptionalIn<Of>]?: Of[Name]['write'] };

const field = <Read, Write = Read>(type: WireType, fallback: unknown) =>
  new Field<Read, Write>({ type, since: 0, until: Infinity, nullableSince: Infinity, fallback });

export const bool = field<boolean>('bool', false);
export const int8 = field<number>('int8', 0);
export const int16 = field<number>('int16', 0);
export const uint16 = field<number>('uint16', 0);
export const int32 = field<number>('int32', 0);
/** Exact up to 2^53, which no offset, time or id of ours passes. */
export const int64 = field<number>('int64', 0);
export const float64 = field<number>('float64', 0);
/** Kafka's zero id, which means "none", is the empty string. */
export const uuid = field<Uuid>('uuid', '');
export const string = field<string>('string', '');
/** Read as a slice of the frame. */
export const bytes = field<Buffer, Uint8Array>('bytes', []);
/** Read as a slice of the frame, and written from batches. */
export const records = field<Buffer, readonly Buffer[]>('records', []);

export const struct = <Of extends Fields>(fields: Of) =>
  field<Decoded<Of>, Draft<Of>>({ fields }, undefined);

export const listOf = <Read, Write>(element: Field<Read, Write>) =>
  field<readonly Read[], readonly Write[]>({ element: element.layout.type }, []);

export const structs = <Of extends Fields>(fields: Of) => listOf(struct(fields));

export interface Api {
  readonly name: string;
  readonly key: number;
  readonly versions: readonly [oldest: number, newest: number];
  /** From this version on, lengths are varints and every struct ends in tagged fields. */
  readonly flexibleSince: number;
  readonly request: Fields;
  readonly response: Fields;
}

export const defineApi = <Definition extends Api>(api: Definition): Definition => api;
