import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance } from 'fastify';
import { UserError } from '../../lib/process/errors.ts';
import { isLoopback } from './browser-security.ts';

const USER = 'quorate';
// Logins are not rate-limited, so the password has to be hard to guess.
const SHORTEST_PASSWORD = 16;

/** With a password, asks for HTTP Basic authentication. Without one, allows only loopback. */
export function requireLogin(app: FastifyInstance, boundHost: string, password: string | undefined): void {
  if (!password) {
    if (isLoopback(boundHost)) return;
    throw new UserError(`--host ${boundHost} is not loopback, so the dashboard needs QUORATE_DASHBOARD_PASSWORD.`);
  }
  if (password.length < SHORTEST_PASSWORD || /[\r\n]/.test(password))
    throw new UserError(`QUORATE_DASHBOARD_PASSWORD must be one line of at least ${SHORTEST_PASSWORD} characters.`);
  const expected = digest(Buffer.from(`${USER}:${password}`));
  app.addHook('onRequest', (request, reply, done) => {
    const [, given = ''] = /^Basic +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
    if (request.url === '/healthz' || timingSafeEqual(digest(Buffer.from(given, 'base64')), expected)) return done();
    reply.header('www-authenticate', 'Basic realm="Quorate", charset="UTF-8"');
    reply.code(401).send({ message: `Log in as ${USER}, with the dashboard's password.` });
  });
}

const digest = (bytes: Buffer): Buffer => createHash('sha256').update(bytes).digest();
