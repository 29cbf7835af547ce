import { useEffect, useRef } from 'preact/hooks';
import { Button } from '../../ui/controls.tsx';
import { Brand, Icon } from '../../ui/icon.tsx';
import { Empty, Loading, Notice } from '../../ui/surfaces.tsx';
import { ThemeSwitch } from '../../ui/theme.tsx';
import { ActorsPage } from '../actors/actors-page.tsx';
import { linkTo, useAddress } from '../address.ts';
import { connection, hasSession, signOut, type Answer } from '../api.ts';
import { ClusterPage } from '../cluster/cluster-page.tsx';
import { GroupsPage } from '../groups/groups-page.tsx';
import { usePolled } from '../polling.ts';
import { RecordsPage } from '../records/records-page.tsx';
import { TopicsPage } from '../topics/topics-page.tsx';
import { TransactionsPage } from '../transactions/transactions-page.tsx';
import { ServingNode } from './serving-node.ts';
import { useShortcuts } from './shortcuts.ts';
import { SignIn } from './sign-in.tsx';
import { Toast } from './toast.tsx';

const pages = [
  { name: 'cluster', title: 'Cluster', key: 'c', Page: ClusterPage },
  { name: 'topics', title: 'Topics', key: 't', Page: TopicsPage },
  { name: 'records', title: 'Records', key: 'r', Page: RecordsPage },
  { name: 'groups', title: 'Groups', key: 'g', Page: GroupsPage },
  { name: 'transactions', title: 'Transactions', key: 'x', Page: TransactionsPage },
  { name: 'actors', title: 'Actors', key: 'a', Page: ActorsPage },
] as const;

export function Shell() {
  return connection.use() === 'signedOut' ? <SignIn /> : <Console />;
}

function Console() {
  const address = useAddress();
  const isLost = connection.use() === 'lost';
  const { value: node, failure } = usePolled('node', {});
  const page = pages.find(({ name }) => name === address.page);
  const main = useRef<HTMLElement>(null);
  useShortcuts(pages);

  // The link that was followed may be gone, and the focus with it.
  useEffect(() => {
    const refocus = () =>
      document.activeElement === document.body && main.current?.focus({ preventScroll: true });
    const onNavigation = () => void requestAnimationFrame(refocus);
    addEventListener('hashchange', onNavigation);
    return () => removeEventListener('hashchange', onNavigation);
  }, []);

  return (
    <div class="shell">
      <button class="button skip" type="button" onClick={() => main.current!.focus()}>
        Skip to the content
      </button>
      <aside>
        <Brand product="Console" />
        <nav aria-label="Pages">
          {pages.map(({ name, title, key }) => (
            <a
              href={linkTo(name)}
              aria-current={name === page?.name ? 'page' : undefined}
              title={`Press g, then ${key}`}
            >
              <Icon name={name} />
              {title}
            </a>
          ))}
        </nav>
        <footer>
          {node && <Whereabouts node={node} isLost={isLost} />}
          <ThemeSwitch />
        </footer>
      </aside>
      <main ref={main} tabindex={-1} class={`stack ${isLost ? 'lost' : ''}`}>
        {isLost && (
          <Notice tone="bad">
            <strong>
              {node ? `Node ${node.nodeId}` : 'The node'}, which serves this page, does not answer.
            </strong>{' '}
            What you see may be out of date. The page carries on when the node is back, and every
            other node serves the same console.
          </Notice>
        )}
        {!isLost && node?.hasController === false && (
          <Notice tone="warn">
            <strong>Node {node.nodeId} hears no controller.</strong> It shows what it last knew, and
            cannot change the metadata.
          </Notice>
        )}
        {!node &&
          !isLost &&
          (failure ? <Notice tone="bad">{failure.message}</Notice> : <Loading />)}
        {node && (
          <ServingNode value={node}>
            {page ? (
              <page.Page />
            ) : (
              <Empty title="There is no such page">
                <a href={linkTo('cluster')}>Go to the cluster’s overview</a>
              </Empty>
            )}
          </ServingNode>
        )}
      </main>
      <Toast />
    </div>
  );
}

function Whereabouts({ node, isLost }: { node: Answer<'node'>; isLost: boolean }) {
  return (
    <div class="whereabouts small">
      <div class="row">
        <span class={`dot ${isLost ? 'bad' : 'good'}`} />
        {isLost ? 'Reconnecting to' : 'Served by'} node {node.nodeId}
      </div>
      {node.user && (
        <div class="row">
          <span class="clipped user" title={node.user}>
            {node.user}
          </span>
          {hasSession() && (
            <Button kind="quiet" onClick={() => void signOut()}>
              Sign out
            </Button>
          )}
        </div>
      )}
    </div>
  );
}
