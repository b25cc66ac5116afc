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

// Bull Board's page links to Google Fonts, and has no setting for that.
const OUTSIDE_LINK = /<link\b[^>]*\bhref="(https?:)?\/\/[^>]*>/g;

/** Stops other sites that are open in the same browser from using the dashboard. A login doesn't, as browsers resend it. */
export function restrictBrowsers(app: FastifyInstance, boundHost: string): void {
  app.addHook('onRequest', (request, reply, done) => {
    reply.headers(HEADERS);
    const message = refusal(request, boundHost);
    if (message === undefined) done();
    else reply.code(403).send({ message });
  });
  app.addHook('onSend', (_request, reply, payload, done) => {
    const isPage = typeof payload === 'string' && String(reply.getHeader('content-type')).startsWith('text/html');
    done(null, isPage ? payload.replace(OUTSIDE_LINK, '') : payload);
  });
}

function refusal(request: FastifyRequest, boundHost: string): string | undefined {
  // A site can point its own name at 127.0.0.1, and would then count as the same origin.
  if (isLoopback(boundHost) && !isLoopback(request.hostname))
    return 'This dashboard listens on loopback. Open it as localhost or by its IP address.';
  if (!['GET', 'HEAD'].includes(request.method) && isCrossOrigin(request))
    return 'Requests from another origin may not change the queues.';
  return undefined;
}

function isCrossOrigin({ headers }: FastifyRequest): boolean {
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin';
  return headers.origin !== undefined && URL.parse(headers.origin)?.host !== headers.host;
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIP(host) === 4 && host.startsWith('127.'));
}
