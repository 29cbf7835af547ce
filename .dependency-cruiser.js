/** Each folder of src/, and the others that it may import. All may import model/ and the ports. */
const layers = {
  model: [],
  storage: [],
  replication: [],
  transactions: [],
  groups: [],
  cleaning: [],
  access: [],
  metadata: ['access'],
  raft: ['replication'],
  peers: ['replication'],
  actors: ['replication', 'transactions', 'groups', 'access', 'metadata', 'raft', 'peers'],
  broker: [
    'storage',
    'cleaning',
    'replication',
    'transactions',
    'groups',
    'access',
    'metadata',
    'raft',
    'peers',
    'actors',
  ],
  platform: [],
  authentication: ['platform/(sockets|tls)/'],
  api: ['authentication', 'platform/sockets/', 'platform/grpc-'],
  client: ['api/grpc/contract', 'platform/(node-clock|node-random|grpc-connection|tls/)'],
  mirror: ['client', 'cleaning/thinning', 'storage/semaphore'],
  server: ['platform', 'authentication', 'broker/start-broker', 'api', 'client'],
  verify: [
    'storage',
    'actors',
    'broker',
    'api',
    'client',
    'server',
    'platform',
    '(groups|transactions|metadata)/records',
    'transactions/(commands|enrolment|outcomes|steps)',
    'groups/offset-rules',
    'replication/epochs',
    'raft/majority',
  ],
  cli: [
    'platform',
    'client',
    'server',
    'verify',
    'mirror',
    'storage/check-storage',
    '(groups|transactions|metadata)/records',
  ],
};

const deterministic =
  'storage|cleaning|access|replication|transactions|groups|metadata|raft|peers|actors|broker';

export default {
  forbidden: [
    ...Object.entries(layers).map(([layer, below]) => ({
      name: `${layer}-imports-downward`,
      severity: 'error',
      from: { path: `^src/${layer}/` },
      to: {
        path: '^src/',
        pathNot: `^src/(${[layer, 'model', 'platform/ports', ...below].join('|')})`,
      },
    })),
    {
      name: 'every-folder-is-a-layer',
      severity: 'error',
      from: { path: '^src/', pathNot: `^src/(${Object.keys(layers).join('|')})/` },
      to: {},
    },
    {
      name: 'no-world-above-the-ports',
      severity: 'error',
      from: { path: `^src/(${deterministic})/` },
      to: {
        path: '^(node:)?(fs|net|http2?|timers|crypto|os|child_process|perf_hooks)\\b|/(@grpc|level)/',
      },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: { doNotFollow: { path: 'node_modules|generated' }, tsPreCompilationDeps: true },
};
