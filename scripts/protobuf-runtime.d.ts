export type { Reader, Writer } from 'protobufjs';
