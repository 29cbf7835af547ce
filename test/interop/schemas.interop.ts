/** Holds our schemas to the message specs that Kafka ships in its client jar. */
import test from 'ava';
import { servedApis } from '../../src/api/kafka/served-apis.ts';
import { versionsOf } from '../support/kafka-client.ts';
import { installKafka } from './peers/kafka.ts';
import { run } from './peers/program.ts';

async function readSpec(name) {
  const { clientsJar } = await installKafka();
  const text = await run({
    program: 'unzip',
    args: ['-p', clientsJar, `common/message/${name}.json`],
  });
  return JSON.parse(text.replaceAll(/^\s*\/\/.*$/gm, ''));
}

/** A range is `none`, `3`, `3-5` or `3+`. */
function within(range = 'none', version) {
  const [, first, last = first, open] = /^(\d+)(?:-(\d+)|(\+))?$/.exec(range) ?? [];
  return version >= Number(first) && (Boolean(open) || version <= Number(last));
}

const numeric = /^u?int/;

/** Both descriptions are brought to one form: the fields on the wire in one version, in order. */
function fromSpec(spec, fields, version, ours) {
  const described = [];
  for (const field of fields) {
    const name = field.name[0].toLowerCase() + field.name.slice(1);
    const layout = ours[name]?.layout;
    const tag = within(field.taggedVersions, version) ? Number(field.tag) : undefined;
    // A tagged field is optional by nature, so a schema may leave out one that is of no use here.
    if (tag !== undefined && !layout) continue;
    const entry = { name, type: field.type, onWire: within(field.versions, version) };
    if (numeric.test(field.type) && field.tag === undefined)
      entry.fallback = Number(field.default ?? 0);
    if (field.type === 'bool') entry.fallback = String(field.default) === 'true';
    if (!entry.onWire) {
      if (layout) described.push({ name, onWire: false, fallback: entry.fallback });
      continue;
    }
    if (field.flexibleVersions) throw new Error(`${name} has a flexibility of its own.`);
    const element = field.type.replace('[]', '');
    const inner =
      field.fields ?? spec.commonStructs?.find((struct) => struct.name === element)?.fields;
    const ourInner = (layout?.type.element ?? layout?.type)?.fields ?? {};
    const type = inner ? fromSpec(spec, inner, version, ourInner) : element;
    described.push({
      ...entry,
      type: element === field.type ? type : { listOf: type },
      nullable: within(field.nullableVersions, version),
      tag,
    });
  }
  return described;
}

function fromSchema(fields, version) {
  const typeOf = (type) =>
    type.element
      ? { listOf: typeOf(type.element) }
      : type.fields
        ? fromSchema(type.fields, version)
        : type;
  return Object.entries(fields).map(([name, { layout }]) => {
    const { type, since, until, nullableSince, tag } = layout;
    const hasFallback =
      typeof type === 'string' && (type === 'bool' || numeric.test(type)) && tag === undefined;
    const fallback = hasFallback ? layout.fallback : undefined;
    if (version < since || version > until) return { name, onWire: false, fallback };
    return {
      name,
      type: typeOf(type),
      onWire: true,
      ...(hasFallback && { fallback }),
      nullable: version >= nullableSince,
      tag,
    };
  });
}

for (const api of servedApis) {
  for (const [message, suffix] of [
    ['request', 'Request'],
    ['response', 'Response'],
  ]) {
    test(`${api.name}${suffix} is as Kafka specifies it (quick)`, async (t) => {
      const spec = await readSpec(`${api.name}${suffix}`);
      t.is(api.key, spec.apiKey);
      t.false(within(spec.validVersions, api.versions[0] - 1), 'the oldest version is served');
      for (const version of versionsOf(api)) {
        t.true(within(spec.validVersions, version), `version ${version} exists`);
        t.is(version >= api.flexibleSince, within(spec.flexibleVersions, version));
        t.deepEqual(
          fromSchema(api[message], version),
          fromSpec(spec, spec.fields, version, api[message]),
          `version ${version}`,
        );
      }
    });
  }
}
