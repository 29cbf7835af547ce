import test from 'ava';
import fc from 'fast-check';
import { AclTable, bitOf } from '../../src/access/acl-table.ts';
import { canonicalAddress, checkAcl, matches } from '../../src/model/access-acls.ts';
import { aclOperations, keyOfAcl } from '../../src/model/access-operations.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { aclOf, callerOf } from '../support/access-scenario.ts';

const anyAcl = fc.record({
  resourceType: fc.constantFrom('topic', 'group'),
  resourceName: fc.constantFrom('*', 'a', 'ab', 'abc', 'b'),
  patternType: fc.constantFrom('literal', 'prefixed'),
  principal: fc.constantFrom('User:alice', 'User:bob', 'User:*'),
  host: fc.constantFrom('*', '*', '10.0.0.1', '10.0.0.2'),
  operation: fc.constantFrom(...aclOperations),
  permission: fc.constantFrom('allow', 'allow', 'deny'),
});

/** Kafka's rules, one ACL at a time. */
function isAllowed(acls, wanted, name) {
  const implying = {
    Describe: ['Read', 'Write', 'Delete', 'Alter'],
    DescribeConfigs: ['AlterConfigs'],
  };
  const applying = acls.filter(
    ({ resourceType, resourceName, patternType, principal, host, operation, permission }) =>
      resourceType === 'topic' &&
      (patternType === 'prefixed'
        ? name.startsWith(resourceName)
        : [name, '*'].includes(resourceName)) &&
      principal !== 'User:bob' &&
      host !== '10.0.0.2' &&
      ['All', wanted, ...((permission === 'allow' && implying[wanted]) || [])].includes(operation),
  );
  return applying.length > 0 && applying.every(({ permission }) => permission === 'allow');
}

test('the table decides as a scan of all ACLs would, after any additions and deletions', (t) => {
  const alice = callerOf('alice');
  const names = ['a', 'ab', 'abc', 'abd', 'ax', 'b', 'bx', 'c'];
  const property = fc.property(fc.array(anyAcl, { maxLength: 24 }), fc.nat(8), (all, gone) => {
    const table = new AclTable();
    for (const acl of all) table.add(acl);
    for (const acl of all.slice(0, gone)) table.delete(acl);
    const deleted = new Set(all.slice(0, gone).map(keyOfAcl));
    const kept = all.filter((acl) => !deleted.has(keyOfAcl(acl)));
    const permits = (operation, name) => !!(table.decide(alice, 'topic', name) & bitOf[operation]);
    const verdicts = (judge) =>
      names.map((name) => aclOperations.slice(1).filter((operation) => judge(operation, name)));
    t.deepEqual(
      verdicts(permits),
      verdicts((operation, name) => isAllowed(kept, operation, name)),
    );
    t.is(
      [...table.specimens(alice, 'topic')].some((name) => permits('Write', name)),
      [...names, 'abcx', '*x'].some((name) => isAllowed(kept, 'Write', name)),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

test('a resource is undecided only while no ACL of anybody bears on it', (t) => {
  const table = new AclTable();
  const decide = () => table.decide(callerOf('alice'), 'topic', 'orders');
  table.add(aclOf('bob Read topic other'));
  t.is(decide(), undefined);
  table.add(aclOf('bob Read topic ord*'));
  t.is(decide(), 0);
  table.delete(aclOf('bob Read topic ord*'));
  t.is(decide(), undefined);
});

test('every spelling of an address is the same host', (t) => {
  const spelt = ['0:0:0:0:0:0:0:1', '::FFFF:10.0.0.1', 'fe80::01%eth0', '10.0.0.1'];
  t.deepEqual(spelt.map(canonicalAddress), ['::1', '10.0.0.1', 'fe80::1', '10.0.0.1']);
});

test('an ACL that could never apply is refused, with the reason', (t) => {
  const good = aclOf('alice Read topic orders');
  t.is(checkAcl(good), undefined);
  for (const [change, reason] of [
    [{ host: 'app.example' }, /one IP address/],
    [{ host: '10.0.0.0/8' }, /one IP address/],
    [{ host: '010.0.0.1' }, /one IP address/],
    [{ principal: 'alice' }, /User:NAME/],
    [{ resourceName: 'orders*' }, /prefixed ACL/],
    [{ resourceName: '' }, /from 1 to 256/],
    [{ resourceType: 'cluster' }, /kafka-cluster/],
    [{ patternType: 'match' }, /pattern type/],
    [{ operation: 'read' }, /operation must be/],
    [{ permission: '' }, /permission must be/],
  ]) {
    t.regex(checkAcl(Object.assign(aclOf('alice Read topic orders'), change)).message, reason);
  }
});

test('a filter takes a name as it stands, or finds all that bears on it', (t) => {
  const names = ['orders', 'ord*', '*', 'other'];
  const picked = (filter) =>
    names.filter((name) => matches(filter, aclOf(`alice Read topic ${name}`)));
  t.deepEqual(picked({ resourceName: 'orders' }), ['orders']);
  t.deepEqual(picked({ resourceName: 'orders', patternType: 'match' }), ['orders', 'ord*', '*']);
  t.deepEqual(picked({ patternType: 'prefixed' }), ['ord*']);
  t.deepEqual(picked({ principal: 'User:*' }), []);
});

test('super.users is refused unless each item is a principal', (t) => {
  const parses = (text) => parseNodeSettings({ 'super.users': text }).ok;
  const texts = ['User:a; User:CN=b,O=c;', 'alice', 'User:a,User:b'];
  t.deepEqual(texts.map(parses), [true, false, false]);
});
