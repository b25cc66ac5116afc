import { fastify } from 'fastify';
import { expect, test } from 'vitest';
import { requireLogin } from '../../../services/dashboard/login.ts';

test.each(['0.0.0.0', '::', '192.0.2.1', '127.example.test'])('%s needs a password', (host) => {
  for (const none of [undefined, ''])
    expect(() => requireLogin(fastify(), host, none)).toThrow('QUORATE_DASHBOARD_PASSWORD');
  expect(() => requireLogin(fastify(), host, 'sixteen letters.')).not.toThrow();
});

test.each(['short', 'long enough, but from echo\n'])('%j is no password', (password) => {
  expect(() => requireLogin(fastify(), '127.0.0.1', password)).toThrow('one line of at least 16');
});
