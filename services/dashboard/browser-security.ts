import { isIP } from 'node:net';
import type { FastifyInstance, FastifyRequest } from 'fastify';

const HEADERS = {
  'content-security-policy': [
    "default-src 'self'",
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data:",
    "base-uri 'self'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
};

/** Stops other sites that are open in the same browser from using the dashboard. A login doesn't, as browsers resend it. */
export function restrictBrowsers(app: FastifyInstance, hasLogin: boolean): void {
  app.addHook('onRequest', (request, reply, done) => {
    reply.headers(HEADERS);
    const message = refusal(request, hasLogin);
    if (message === undefined) done();
    else reply.code(403).send({ message });
  });
}

function refusal(request: FastifyRequest, hasLogin: boolean): string | undefined {
  // A site can point its own name at 127.0.0.1, and would then count as the same origin. It would not have the
  // login, so with one, a proxy may pass on any name.
  if (!hasLogin && !isLoopback(request.hostname))
    return 'This dashboard has no password. Open it as localhost or by its IP address, or set QUORATE_DASHBOARD_PASSWORD.';
  if (!isRead(request) && isCrossOrigin(request)) return 'Requests from another origin may not change the queues.';
  return undefined;
}

export const isRead = ({ method }: FastifyRequest): boolean => ['GET', 'HEAD'].includes(method);

function isCrossOrigin({ headers }: FastifyRequest): boolean {
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin';
  return headers.origin !== undefined && URL.parse(headers.origin)?.host !== headers.host;
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIP(host) === 4 && host.startsWith('127.'));
}
