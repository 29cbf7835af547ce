/** Scenarios on a simulated cluster that enforces ACLs, with `root` as its super user. */
import test from 'ava';
import { decode, encode } from '../../src/api/grpc/contract.ts';
import { Client, KeelsonError } from '../../src/client/index.ts';
import { scenario } from './scenario.ts';

export const ENFORCING = {
  'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
  'super.users': 'User:root',
  'offsets.topic.num.partitions': '1',
  'transaction.state.log.num.partitions': '1',
};

export const callerOf = (user, more = {}) => ({
  principal: `User:${user}`,
  host: '10.0.0.1',
  ...more,
});

/** From `alice Read topic orders`. A name that ends in `*` is a prefix, and `-Read` a denial. */
export function aclOf(text) {
  const [user, right, resourceType, name = 'kafka-cluster', host = '*'] = text.split(' ');
  const isPrefix = name.length > 1 && name.endsWith('*');
  return {
    resourceType,
    resourceName: isPrefix ? name.slice(0, -1) : name,
    patternType: isPrefix ? 'prefixed' : 'literal',
    principal: `User:${user}`,
    host,
    operation: right.replace('-', ''),
    permission: right.startsWith('-') ? 'deny' : 'allow',
  };
}

function clientAs(cluster, caller, options = {}) {
  const host = cluster.clientHost();
  host.transport.caller = caller;
  return new Client({ ...host, ...options });
}

/** The cluster has the topics `input`, `output` and `secret`, with one partition each. */
export function accessTest(title, { voters = 1, ...options }, script) {
  const settings = { ...ENFORCING, ...options.settings };
  test.serial(title, (t) =>
    scenario(t, { voters, ...options, settings }, async (cluster) => {
      const as = (user, more?) => clientAs(cluster, callerOf(user, more));
      const root = as('root');
      await Promise.all(['input', 'output', 'secret'].map((topic) => root.createTopic(topic)));
      const grant = (...texts) => root.access.createAcls(texts.map(aclOf));
      const revoke = (text) => root.access.deleteAcls(aclOf(text));
      await script(t, { cluster, root, as, grant, revoke });
    }),
  );
}

/** The code with which the work fails, or `allowed`. */
export const verdictOf = (work) =>
  work.then(
    () => 'allowed',
    ({ code }) => code,
  );

export const loggedBy = (cluster, event) =>
  cluster.log
    .toString()
    .split('\n')
    .filter((line) => line.includes(` ${event} `) || line.endsWith(` ${event}`));

/** Bare unary calls to the first node. One that fails rejects with its `KeelsonError`. */
export function callsOf(cluster, user) {
  const { transport } = cluster.clientHost();
  transport.caller = callerOf(user);
  return (method, request, timeoutMs?) =>
    new Promise((resolve, reject) => {
      const listener = {
        message: (bytes) => resolve(decode(method, 'response', bytes)),
        closed: (failure) => failure && reject(KeelsonError.from(failure)),
      };
      const call = transport.call(cluster.node(1).endpoints.grpc, method, listener, timeoutMs);
      call.send(encode(method, 'request', request));
      call.end();
    });
}
