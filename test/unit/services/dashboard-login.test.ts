import { fastify } from 'fastify';
import { expect, test } from 'vitest';
import { requireLogin } from '../../../services/dashboard/login.ts';

test.each(['0.0.0.0', '::', '192.0.2.1', '127.example.test'])('%s needs a password', (host) => {
  for (const none of [undefined, ''])
    expect(() => requireLogin(fastify(), host, { password: none })).toThrow('QUORATE_DASHBOARD_PASSWORD');
  expect(() => requireLogin(fastify(), host, { password: 'sixteen letters.' })).not.toThrow();
});

test.each(['short', 'long enough, but from echo\n'])('%j is no password', (password) => {
  for (const logins of [{ password }, { adminPassword: password }])
    expect(() => requireLogin(fastify(), '127.0.0.1', logins)).toThrow('one line of at least 16');
});

const [password, adminPassword] = ['a password to look', 'a password to act'];

test.each([
  [{ password, adminPassword: password }, 'must differ'],
  [{ password, anonymousRole: 'admin' }, "can't be used with"],
  [{ adminPassword, anonymousRole: 'admin' }, "can't be used with"],
])('%j is refused', (logins, message) => {
  expect(() => requireLogin(fastify(), '127.0.0.1', logins)).toThrow(message);
});

test.each([
  [{}, '', [200, 403, 403]],
  [{}, 'admin:', [200, 403, 403]],
  [{ anonymousRole: 'admin' }, '', [200, 200, 302]],
  [{ adminPassword }, '', [200, 403, 401]],
  [{ adminPassword }, `admin:${adminPassword}`, [200, 200, 302]],
  [{ password }, `quorate:${password}`, [200, 403, 403]],
  [{ password, adminPassword }, `quorate:${password}`, [200, 403, 401]],
  [{ password, adminPassword }, `admin:${password}`, [401, 401, 401]],
  [{ password, adminPassword }, `admin:${adminPassword}`, [200, 200, 302]],
])('with %j, the login %j gets %j for looking, acting and /login', async (logins, login, statuses) => {
  const app = fastify();
  requireLogin(app, '127.0.0.1', logins);
  app.all('/', () => 'ok');
  const headers = login ? { authorization: `Basic ${btoa(login)}` } : {};
  const requests = [{ url: '/' }, { url: '/', method: 'PUT' }, { url: '/login' }];
  const replies = await Promise.all(requests.map((request) => app.inject({ ...request, headers })));
  expect(replies.map(({ statusCode }) => statusCode)).toEqual(statuses);
});
