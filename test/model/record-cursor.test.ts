import test from 'ava';
import { checkWithin } from '../support/batch-forgery.ts';
import { encodeBatch } from '../../src/model/records.ts';

test('a small batch that inflates to over a million headers is refused', (t) => {
  const withHeaders = (length) => {
    const headers = Array.from({ length }).fill({ key: '', value: null });
    const record = { key: null, value: null, headers, timestampMs: 0 };
    return checkWithin(encodeBatch([record, record], { compression: 'gzip' }), 100_000);
  };
  t.is(withHeaders(499_999), undefined);
  t.like(withHeaders(500_000), { code: 'RECORD_TOO_LARGE' });
});
