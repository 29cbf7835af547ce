import type { ComponentChildren } from 'preact';
import { errorTable, type Failure } from '../../../src/model/errors.ts';
import { Empty, Loading, Notice } from '../../ui/surfaces.tsx';
import { unreachable } from '../api.ts';
import type { Polled } from '../polling.ts';

export function Refusal({ failure }: { failure: Failure }) {
  const { grpc, retriable } = errorTable[failure.code];
  const status: string = grpc;
  if (status === 'PERMISSION_DENIED')
    return (
      <Empty icon="lock" title="You lack the right to see this">
        {failure.message}
      </Empty>
    );
  if (status === 'NOT_FOUND')
    return (
      <Empty icon="search" title="Not found">
        {failure.message}
      </Empty>
    );
  return (
    <Empty icon="warning" title={retriable ? 'Not available just now' : 'This cannot be shown'}>
      {failure.message} {retriable && 'Trying again…'}
    </Empty>
  );
}

/** Shows an answer, or why there is none. An old one stays through a failure that may pass. */
export function Loaded<Value>(props: {
  polled: Polled<Value>;
  children: (value: Value) => ComponentChildren;
}) {
  const { value, failure } = props.polled;
  if (failure && (value === undefined || !errorTable[failure.code].retriable))
    return <Refusal failure={failure} />;
  if (value === undefined) return <Loading />;
  return (
    <>
      {failure && failure !== unreachable && (
        <Notice tone="warn">This may be out of date. {failure.message}</Notice>
      )}
      {props.children(value)}
    </>
  );
}
