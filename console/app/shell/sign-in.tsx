import { useEffect, useRef } from 'preact/hooks';
import { Field } from '../../ui/controls.tsx';
import { Brand } from '../../ui/icon.tsx';
import { Notice } from '../../ui/surfaces.tsx';
import { ThemeSwitch } from '../../ui/theme.tsx';
import { hasSession, signIn } from '../api.ts';
import { Form } from '../parts/form.tsx';

export function SignIn() {
  const user = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = 'Sign in · Keelson';
    user.current!.focus();
  }, []);
  return (
    <main class="sign-in">
      <div class="card stack">
        <Brand product="Console" />
        <h1>Sign in</h1>
        {hasSession() && <Notice tone="neutral">Your session has ended.</Notice>}
        <Form
          action="Sign in"
          submit={(entries) => signIn(entries.text('user'), entries.text('password'))}
        >
          <Field label="User name">
            <input ref={user} name="user" autocomplete="username" autocapitalize="off" required />
          </Field>
          <Field label="Password">
            <input name="password" type="password" autocomplete="current-password" required />
          </Field>
        </Form>
      </div>
      <ThemeSwitch />
    </main>
  );
}
