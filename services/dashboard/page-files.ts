import { globSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import type { FastifyInstance } from 'fastify';

// The page has a tsconfig.json of its own, because the browser's types clash with Node's.
const DIRECTORY = join(import.meta.dirname, 'page');
const PREACT = createRequire(import.meta.url).resolve('preact');
const TYPES = new Map([
  ['.html', 'text/html'],
  ['.js', 'text/javascript'],
  ['.css', 'text/css'],
  ['.svg', 'image/svg+xml'],
]);

// This is stricter than the policy for Bull Board's pages. With no trusted types, no text can become markup.
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

export function servePage(app: FastifyInstance): void {
  for (const name of globSync('**/*.*', { cwd: DIRECTORY })) {
    const type = TYPES.get(extname(name));
    if (type === undefined) continue;
    const body = readFileSync(name === 'preact.js' ? PREACT : join(DIRECTORY, name));
    const headers = {
      'content-type': `${type}; charset=utf-8`,
      'content-security-policy': POLICY,
      'cache-control': 'no-cache',
    };
    app.get(name === 'index.html' ? '/' : `/page/${name}`, (_, reply) => reply.headers(headers).send(body));
  }
}
