import { globSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import type { FastifyInstance } from 'fastify';

// The page has a tsconfig.json of its own, because the browser's types clash with Node's.
const DIRECTORY = join(import.meta.dirname, 'page');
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
  const serve = (route: string, file: string): void => {
    const type = TYPES.get(extname(route) || '.html');
    if (type === undefined) return;
    const body = readFileSync(file);
    const headers = {
      'content-type': `${type}; charset=utf-8`,
      'content-security-policy': POLICY,
      'cache-control': 'no-cache',
    };
    app.get(route, (_, reply) => reply.headers(headers).send(body));
  };
  for (const name of globSync('**/*.*', { cwd: DIRECTORY }))
    serve(name === 'index.html' ? '/' : `/page/${name}`, join(DIRECTORY, name));
  serve('/page/preact.js', createRequire(import.meta.url).resolve('preact'));
}
