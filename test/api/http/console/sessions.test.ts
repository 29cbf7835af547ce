import test from 'ava';
import { Sessions } from '../../../../src/api/http/console/sessions.ts';

test('a user who keeps signing in ends only its own oldest sessions', (t) => {
  const sessions = new Sessions();
  const open = (user) => sessions.open(`User:${user}`, user, 0);
  const tokens = [open('ada'), ...Array.from({ length: 10_000 }, () => open('script'))];
  t.deepEqual(
    [0, 1, -1].map((at) => sessions.authorizationOf(tokens.at(at), 0)),
    ['ada', undefined, 'script'],
  );
});
