export const numbered = (count) => Array.from({ length: count }, (_, index) => String(index));

/** The values that a client reads, by default up to the end. */
export async function readValues(client, topic, partition = 0, options = {}) {
  const values = [];
  for await (const records of client.read(topic, partition, { until: 'end', ...options })) {
    for (const { value } of records) values.push(String(value));
  }
  return values;
}
