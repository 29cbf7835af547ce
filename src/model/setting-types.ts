/** How the text of a setting becomes a value. */
export interface SettingType<Value> {
  readonly name: 'integer' | 'fraction' | 'flag' | 'text' | 'list';
  /** Completes "… must be". */
  readonly expects: string;
  /** Undefined if the text is not allowed. */
  parse(text: string): Value | undefined;
}

export const integer = (min: number, max = Number.MAX_SAFE_INTEGER): SettingType<number> => ({
  name: 'integer',
  expects: `a whole number from ${min}${max === Number.MAX_SAFE_INTEGER ? ' up' : ` to ${max}`}`,
  parse(written) {
    if (!/^[+-]?\d+$/.test(written)) return undefined;
    // Kafka users write 2^63 - 1 for "never".
    const value = Math.min(Number(written), Number.MAX_SAFE_INTEGER);
    return value >= min && value <= max ? value : undefined;
  },
});

export const fraction: SettingType<number> = {
  name: 'fraction',
  expects: 'a number from 0 to 1',
  parse: (written) =>
    written && Number(written) >= 0 && Number(written) <= 1 ? Number(written) : undefined,
};

/** For a setting whose default is worked out from others. */
export const unsetOr = <Value>(type: SettingType<Value>): SettingType<Value | null> => type;

export const flag: SettingType<boolean> = {
  name: 'flag',
  expects: 'true or false',
  parse: (written) => (/^(true|false)$/i.test(written) ? /^t/i.test(written) : undefined),
};

export const text: SettingType<string> = { name: 'text', expects: 'text', parse: String };

export const oneOf = <const Choice extends string>(...choices: Choice[]): SettingType<Choice> => ({
  name: 'text',
  expects: `one of ${choices.join(', ')}`,
  parse: (written) => choices.find((choice) => choice === written),
});

const split = (written: string) =>
  written
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);

export const list: SettingType<readonly string[]> = {
  name: 'list',
  expects: 'a list with commas',
  parse: split,
};

export const someOf = <const Choice extends string>(
  ...choices: Choice[]
): SettingType<readonly Choice[]> => ({
  name: 'list',
  expects: `a list of ${choices.join(' or ')}, with commas`,
  parse(written) {
    const chosen = split(written).map((item) => choices.find((choice) => choice === item));
    return chosen.every((item) => item !== undefined) ? chosen : undefined;
  },
});

export interface NodeAddress {
  readonly id: number;
  /** The `host:port` of the node's peer listener. */
  readonly address: string;
}

export const voters: SettingType<readonly NodeAddress[]> = {
  name: 'list',
  expects: 'a list of id@host:port, each id once',
  parse(written) {
    const nodes: NodeAddress[] = [];
    for (const item of split(written)) {
      const [, id, address] = /^(\d{1,9})@(\S+:\d{1,5})$/.exec(item) ?? [];
      if (!address || nodes.some((node) => node.id === Number(id))) return undefined;
      nodes.push({ id: Number(id), address });
    }
    return nodes;
  },
};
