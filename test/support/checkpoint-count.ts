/** Counts the partitions' checkpoints that the nodes of a scenario store. */
export function countCheckpoints() {
  let count = 0;
  const wrapPorts = (ports) => ({
    ...ports,
    async openStateStore() {
      const store = await ports.openStateStore();
      const write = store.write.bind(store);
      return Object.assign(store, {
        write(changes) {
          count += changes.filter(([key]) => key.startsWith('checkpoint/')).length;
          return write(changes);
        },
      });
    },
  });
  return { checkpoints: () => count, wrapPorts };
}
