import type { keelson } from '#generated/api';

/** How many records a stream's client will take: so many bytes, or else one response at a time. */
export class Credit {
  /** Undefined until the client names some. */
  #bytes: number | undefined;
  /** Of the last response with records, until the client is done with it. */
  #awaitedSerial: number | undefined;

  get isOpen(): boolean {
    return this.#bytes === undefined ? this.#awaitedSerial === undefined : this.#bytes > 0;
  }

  grant(bytes: number): void {
    if (bytes > 0) this.#bytes = (this.#bytes ?? 0) + bytes;
  }

  acknowledge(serial: number): void {
    if (serial === this.#awaitedSerial) this.#awaitedSerial = undefined;
  }

  charge(partitions: readonly keelson.v1.PartitionRecords.$Properties[], serial: number): void {
    this.#awaitedSerial = serial;
    let bytes = 0;
    for (const { records, batches } of partitions) {
      for (const { key, value } of records!) bytes += (key?.length ?? 0) + (value?.length ?? 0);
      for (const batch of batches!) bytes += batch.length;
    }
    if (this.#bytes !== undefined) this.#bytes -= bytes;
  }
}
