import { useState } from 'preact/hooks';
import type { ShownBytes } from '../../../src/api/http/console/shown-record.ts';
import { Segmented } from '../../ui/controls.tsx';
import { Dialog } from '../../ui/dialog.tsx';
import { Table } from '../../ui/table.tsx';
import { useAddress } from '../address.ts';
import { bytes, count, dateTime } from '../format.ts';
import type { Closable } from '../parts/form.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';
import { bytesOf, formats, render, type Format } from './bytes.ts';
import { Standing } from './standing.tsx';

/** Only its fate can change. */
const REFRESH_MS = 10_000;

function Block({
  label,
  shown,
  format,
}: {
  label: string;
  shown: ShownBytes | null;
  format: Format;
}) {
  const rendering = shown && render(shown, format, 'block');
  return (
    <section class="stack tight" aria-label={label}>
      <h3>
        {label}{' '}
        <span class="muted small">
          {shown ? bytes(shown.length) : 'null'}
          {rendering?.isBinary && ', not text'}
          {rendering?.isCut && `, cut to the first ${bytes(bytesOf(shown!).length)}`}
        </span>
      </h3>
      {rendering?.text && (
        <pre class="block" tabindex={0}>
          {rendering.text}
        </pre>
      )}
    </section>
  );
}

export function RecordDialog({
  close,
  ...where
}: Closable & { topic: string; partition: number; offset: number }) {
  const [format, setFormat] = useState<Format>(
    useAddress().choice('format', ['json', 'text', 'hex']),
  );
  const polled = usePolled('record', where, REFRESH_MS);
  return (
    <Dialog
      title={`${where.topic}/${where.partition}, offset ${count(where.offset)}`}
      wide
      onClose={close}
    >
      <Loaded polled={polled}>
        {(record) => (
          <>
            <div class="row">
              <span>{dateTime(record.timestampMs)}</span>
              {record.producer.id >= 0 && (
                <span class="muted">
                  Producer {record.producer.id}, epoch {record.producer.epoch}
                </span>
              )}
              <Standing record={record} />
              <span class="push" />
              <Segmented label="Format" value={format} choices={formats} onChange={setFormat} />
            </div>
            <Block label="Key" shown={record.key} format={format} />
            <Block label="Value" shown={record.value} format={format} />
            {record.headerCount > 0 && (
              <section class="stack tight headers">
                <h3>
                  Headers{' '}
                  <span class="muted small">
                    {record.headerCount > record.headers.length &&
                      `the first ${record.headers.length} of `}
                    {count(record.headerCount)}
                  </span>
                </h3>
                <div class="card">
                  <Table
                    label="Headers"
                    rows={record.headers.map((header, at) => ({ ...header, at }))}
                    keyOf={({ at }) => at}
                    columns={[
                      { title: 'Name', cell: ({ key }) => <pre>{key}</pre> },
                      {
                        title: 'Value',
                        cell({ value }) {
                          if (!value) return <span class="muted">null</span>;
                          const { text, isCut } = render(value, format, 'line');
                          return (
                            <pre>
                              {text}
                              {isCut && '…'}
                            </pre>
                          );
                        },
                      },
                    ]}
                  />
                </div>
              </section>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
