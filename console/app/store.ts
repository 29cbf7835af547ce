import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the components that show it. */
export class Store<Value> {
  readonly #listeners = new Set<(value: Value) => void>();
  #value: Value;

  constructor(value: Value) {
    this.#value = value;
  }

  get value(): Value {
    return this.#value;
  }

  set(value: Value): void {
    this.#value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** A hook: the component renders again when the value changes. */
  use(): Value {
    const [, show] = useState(this.#value);
    useLayoutEffect(() => {
      this.#listeners.add(show);
      show(this.#value);
      return () => void this.#listeners.delete(show);
    }, [this]);
    return this.#value;
  }
}
