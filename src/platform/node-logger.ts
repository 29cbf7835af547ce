import { pino, type DestinationStream } from 'pino';
import type { LogFields, Logger } from './ports.ts';

/** Writes each event as one line of JSON. */
export function nodeLogger(level: keyof Logger, destination: DestinationStream): Logger {
  const logger = pino(
    {
      level,
      base: null,
      messageKey: 'event',
      errorKey: 'error',
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { error: pino.stdSerializers.err },
    },
    destination,
  );
  const at =
    (severity: keyof Logger) =>
    (event: string, fields: LogFields = {}) =>
      logger[severity](fields, event);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
