/** Health and reflection. Their packages are slow to load, so that waits for their first call. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Server, ServiceDefinition, UntypedServiceImplementation } from '@grpc/grpc-js';
import type * as Reflection from '@grpc/reflection';
import type * as Health from 'grpc-health-check';
import protobuf from 'protobufjs/minimal.js';
import { methods } from './contract.ts';

const require = createRequire(import.meta.url);

interface Mountable {
  addToServer(server: Pick<Server, 'addService'>): void;
}

const healthPaths = {
  '/grpc.health.v1.Health/Check': 'unary',
  '/grpc.health.v1.Health/List': 'unary',
  '/grpc.health.v1.Health/Watch': 'serverStream',
};

export const isHealthPath = (path: string): boolean => Object.hasOwn(healthPaths, path);

const reflectionPaths = {
  '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo': 'bidi',
  '/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo': 'bidi',
};

/** The empty name stands for the whole server. */
const serviceNames = new Set(['', ...Object.values(methods).map(({ service }) => service)]);

/** Returns the function that says whether the node is serving. At first it is not. */
export function addStandardServices(server: Server): (serving: boolean) => void {
  let health: Health.HealthImplementation | undefined;
  let serving = false;
  const publish = () => {
    for (const name of serviceNames) health?.setStatus(name, serving ? 'SERVING' : 'NOT_SERVING');
  };
  mountLazily(server, healthPaths, () => {
    health = new (require('grpc-health-check') as typeof Health).HealthImplementation();
    publish();
    return health;
  });
  mountLazily(server, reflectionPaths, loadReflection);
  return (now) => {
    if (serving === now) return;
    serving = now;
    publish();
  };
}

/** Serves the compiler's own descriptors, which keep comments, maps and optional fields. */
function loadReflection(): Mountable {
  const { ReflectionService } = require('@grpc/reflection') as typeof Reflection;
  const set = readFileSync(new URL('api.binpb', import.meta.resolve('#generated/api')));
  // A FileDescriptorSet is one repeated field, of files.
  const fileDescriptorProtos = [];
  for (const reader = protobuf.Reader.create(set); reader.pos < reader.len;) {
    reader.uint32();
    fileDescriptorProtos.push(Buffer.from(reader.bytes()));
  }
  const format = 'Protocol Buffer 3 DescriptorProto';
  return new ReflectionService({ api: { format, type: {}, fileDescriptorProtos } });
}

function mountLazily(server: Server, paths: Record<string, string>, load: () => Mountable): void {
  type Method = ServiceDefinition[string] & { handle: (...call: never[]) => void };
  const loaded = new Map<string, Method>();
  const addService = (service: ServiceDefinition, handlers: UntypedServiceImplementation) => {
    for (const [name, method] of Object.entries(service)) {
      loaded.set(method.path, {
        ...method,
        handle: handlers[name] ?? handlers[method.originalName!]!,
      });
    }
  };
  for (const [path, type] of Object.entries(paths)) {
    const method = () => {
      if (loaded.size === 0) load().addToServer({ addService });
      return loaded.get(path)!;
    };
    server.register(
      path,
      (...call: unknown[]) => method().handle(...(call as never[])),
      (response) => method().responseSerialize(response),
      (bytes) => method().requestDeserialize(bytes),
      type,
    );
  }
}
