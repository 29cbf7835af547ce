/**
 * Turns a schema into straight-line code for one version. Walking the schema per message would make
 * every property access megamorphic. Only our own schemas reach the source text, never a client's bytes.
 */
import { compileFunction } from 'node:vm';
import type { Reader } from './reader.ts';
import type { Fields, Layout, WireType } from './schema.ts';
import type { Writer } from './writer.ts';

type Decoder = (reader: Reader) => unknown;
export type Encoder = (writer: Writer, draft: unknown) => void;

export const compileDecoder = (fields: Fields, version: number, flexible: boolean): Decoder =>
  new Compiler(version, flexible).decoder(fields);

export const compileEncoder = (fields: Fields, version: number, flexible: boolean): Encoder =>
  new Compiler(version, flexible).encoder(fields);

type NamedLayout = Layout & { readonly name: string };

const literal = (value: unknown) => JSON.stringify(value) ?? 'undefined';

/** In the code that it writes, `r` is the reader and `w` the writer. */
class Compiler {
  readonly #version: number;
  readonly #flexible: boolean;
  readonly #functions: string[] = [];

  constructor(version: number, flexible: boolean) {
    this.#version = version;
    this.#flexible = flexible;
  }

  decoder(fields: Fields): Decoder {
    return this.#link(this.#define('r', this.#readStruct(fields))) as Decoder;
  }

  encoder(fields: Fields): Encoder {
    return this.#link(this.#define('w, value', this.#writeStruct(fields))) as Encoder;
  }

  #link(entry: string): unknown {
    return compileFunction(`'use strict';\n${this.#functions.join('\n')}\nreturn ${entry};`)();
  }

  #define(parameters: string, body: string): string {
    const name = `part${this.#functions.length}`;
    this.#functions.push(`function ${name}(${parameters}) {\n${body}\n}`);
    return name;
  }

  #sort(fields: Fields): Record<'all' | 'plain' | 'tagged', NamedLayout[]> {
    const all = Object.entries(fields).map(([name, { layout }]) => ({ name, ...layout }));
    const present = all.filter(
      ({ since, until }) => since <= this.#version && this.#version <= until,
    );
    return {
      all,
      plain: present.filter(({ tag }) => tag === undefined),
      tagged: present.filter(({ tag }) => tag !== undefined),
    };
  }

  #readStruct(fields: Fields): string {
    const { all, plain, tagged } = this.#sort(fields);
    const read = ({ type, nullableSince }: Layout) =>
      this.#read(type, nullableSince <= this.#version);
    const properties = all.map(
      (field) => `${field.name}: ${plain.includes(field) ? read(field) : literal(field.fallback)}`,
    );
    const cases = tagged.map(
      (field) => `if (tag === ${field.tag}) value.${field.name} = ${read(field)};`,
    );
    const readTags = `
      for (let left = r.count(r.varint()); left > 0; left--) {
        const tag = r.varint(), size = r.varint(), remainingAfter = r.remaining - size;
        ${cases.join('\n')}
        r.skip(r.remaining - remainingAfter);
      }`;
    return `const value = { ${properties.join(', ')} }; ${this.#flexible ? readTags : ''} return value;`;
  }

  /** An expression. */
  #read(type: WireType, nullable: boolean): string {
    const call = (body: string) => `${this.#define('r', body)}(r)`;
    const sized = (body: string) => {
      const fixedLength = type === 'string' ? 'r.int16()' : 'r.int32()';
      return call(`
        const length = ${this.#flexible ? 'r.varint() - 1' : fixedLength};
        ${nullable ? 'if (length < 0) return null;' : ''}
        ${body}`);
    };
    if (type === 'string') return sized('return r.string(length);');
    if (type === 'bytes' || type === 'records') return sized('return r.bytes(length);');
    if (typeof type === 'string') return `r.${type}()`;
    if ('fields' in type) {
      return call(
        (nullable ? 'if (r.int8() < 0) return null;' : '') + this.#readStruct(type.fields),
      );
    }
    return sized(`
      const list = new Array(r.count(length));
      for (let index = 0; index < length; index++) list[index] = ${this.#read(type.element, false)};
      return list;`);
  }

  #writeStruct(fields: Fields): string {
    const { plain, tagged } = this.#sort(fields);
    const lines = plain.map(({ name, type, fallback, nullableSince }) => {
      const given = `(value.${name} === undefined ? ${literal(fallback)} : value.${name})`;
      // A version that knows no null takes an empty string or list in its place.
      const nullTooEarly = this.#version < nullableSince && nullableSince < Infinity;
      const value = nullTooEarly ? `${given} ?? ${type === 'string' ? "''" : '[]'}` : given;
      return this.#write(type, nullableSince <= this.#version, value);
    });
    if (this.#flexible) {
      const isGiven = (name: string) => `(value.${name} !== undefined)`;
      lines.push(`w.varint(${[0, ...tagged.map(({ name }) => isGiven(name))].join(' + ')});`);
      for (const { name, type, tag, nullableSince } of tagged) {
        const encode = this.#define(
          'w, value',
          this.#write(type, nullableSince <= this.#version, 'value'),
        );
        lines.push(`if ${isGiven(name)} w.taggedField(${tag}, value.${name}, ${encode});`);
      }
    }
    return lines.join('\n');
  }

  /** A statement that writes the expression `value`. */
  #write(type: WireType, nullable: boolean, value: string): string {
    const call = (body: string) => `${this.#define('w, value', body)}(w, ${value});`;
    if (type === 'string' || type === 'bytes' || type === 'records') {
      return `w.${type}(${value}, ${this.#flexible});`;
    }
    if (typeof type === 'string') return `w.${type}(${value});`;
    if ('fields' in type) {
      const presence = 'if (value === null) return w.int8(-1); w.int8(1);';
      return call((nullable ? presence : '') + this.#writeStruct(type.fields));
    }
    return call(`
      ${nullable ? `if (value === null) return w.length(-1, ${this.#flexible});` : ''}
      w.length(value.length, ${this.#flexible});
      for (const element of value) ${this.#write(type.element, false, 'element')}`);
  }
}
