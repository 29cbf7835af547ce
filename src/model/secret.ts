import type { SettingType } from './setting-types.ts';

/** A password or a key. However it is printed, logged or listed, its text does not show. */
export class Secret {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  reveal(): string {
    return this.#text;
  }

  toString(): string {
    return '[hidden]';
  }

  toJSON(): string {
    return this.toString();
  }
}

/** It takes any text, so that no message ever quotes one. */
export const secret: SettingType<Secret | null> = {
  name: 'text',
  expects: 'text',
  parse: (written) => (written === '' ? null : new Secret(written)),
};
