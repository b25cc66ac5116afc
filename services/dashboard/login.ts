import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { UserError } from '../../lib/process/errors.ts';
import { isLoopback, isRead } from './browser-security.ts';

/** A viewer may look. An admin may also retry steps and change the queues. */
export type Role = 'viewer' | 'admin';
export type RoleOf = (request: FastifyRequest) => Role | undefined;

export interface Logins {
  /** Of the user `quorate`, who is a viewer. The default is `QUORATE_DASHBOARD_PASSWORD`. */
  password?: string;
  /** Of the user `admin`. The default is `QUORATE_DASHBOARD_ADMIN_PASSWORD`. */
  adminPassword?: string;
  /** The role of someone who has not logged in, while there is no `password`. */
  anonymousRole?: Role;
}

// Logins are not rate-limited, so a password has to be hard to guess.
const SHORTEST_PASSWORD = 16;

/** With a password, asks for HTTP Basic authentication. Without one, allows only loopback. Only an admin may write. */
export function requireLogin(app: FastifyInstance, boundHost: string, logins: Logins): RoleOf {
  checkLogins(boundHost, logins);
  const { password, adminPassword, anonymousRole = 'viewer' } = logins;
  const roleOf: RoleOf = (request) => {
    if (isLoggedIn(request, 'admin', adminPassword)) return 'admin';
    if (!password) return anonymousRole;
    return isLoggedIn(request, 'quorate', password) ? 'viewer' : undefined;
  };
  app.addHook('onRequest', (request, reply, done) => {
    const role = roleOf(request);
    if (role === 'admin' || (isRead(request) && (role || request.url === '/healthz'))) done();
    else if (role)
      reply.code(403).send({ message: 'You may only look. Only an admin may retry or change the queues.' });
    else askToLogIn(reply, "Log in as quorate or as admin, with that user's password.");
  });
  // A browser asks for another login only when it is refused.
  app.get('/login', (request, reply) => {
    if (roleOf(request) === 'admin') return reply.redirect(request.url.startsWith('/login/') ? '../' : './');
    if (adminPassword) return askToLogIn(reply, "Log in as admin, with the admin's password.");
    return reply.code(403).send({ message: 'This dashboard has no admin. Set QUORATE_DASHBOARD_ADMIN_PASSWORD.' });
  });
  return roleOf;
}

function checkLogins(boundHost: string, { password, adminPassword, anonymousRole }: Logins): void {
  if (!password && !isLoopback(boundHost))
    throw new UserError(`--host ${boundHost} is not loopback, so the dashboard needs QUORATE_DASHBOARD_PASSWORD.`);
  const variables = { QUORATE_DASHBOARD_PASSWORD: password, QUORATE_DASHBOARD_ADMIN_PASSWORD: adminPassword };
  for (const [name, value] of Object.entries(variables)) {
    if (value && (value.length < SHORTEST_PASSWORD || /[\r\n]/.test(value)))
      throw new UserError(`${name} must be one line of at least ${SHORTEST_PASSWORD} characters.`);
    if (value && anonymousRole === 'admin') throw new UserError(`--anonymous-role admin can't be used with ${name}.`);
  }
  if (password && password === adminPassword)
    throw new UserError('QUORATE_DASHBOARD_ADMIN_PASSWORD must differ from QUORATE_DASHBOARD_PASSWORD.');
}

function isLoggedIn({ headers }: FastifyRequest, user: string, password: string | undefined): boolean {
  if (!password) return false;
  const [, given = ''] = /^Basic +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
  return timingSafeEqual(digest(Buffer.from(given, 'base64')), digest(Buffer.from(`${user}:${password}`)));
}

const askToLogIn = (reply: FastifyReply, message: string): FastifyReply =>
  reply.code(401).header('www-authenticate', 'Basic realm="Quorate", charset="UTF-8"').send({ message });

const digest = (bytes: Buffer): Buffer => createHash('sha256').update(bytes).digest();
