// A Fastify route that parses a review and allows it. Usage: bare-webhook.ts CERT KEY
import { readFileSync } from 'node:fs';
import { fastify } from 'fastify';

const [cert, key] = process.argv.slice(2).map((file) => readFileSync(file));
// As in the webhook, which looks for those keys in its own way.
const app = fastify({ https: { cert, key }, onProtoPoisoning: 'ignore', onConstructorPoisoning: 'ignore' });
app.post('/*', ({ body: { apiVersion, kind, request } }) => ({
  apiVersion,
  kind,
  response: { uid: request.uid, allowed: true },
}));
console.log(JSON.stringify({ msg: 'ready', url: await app.listen({ host: '127.0.0.1', port: 0 }) }));
