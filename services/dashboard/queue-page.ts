import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { RoleOf } from './login.ts';

export const BOARD = '/queues';

// Bull Board's page links to Google Fonts.
const OUTSIDE_LINK = /<link\b[^>]*\bhref="(https?:)?\/\/[^>]*>/g;
const STYLES = '<link rel="stylesheet" href="../page/styles/queues.css">';
const WAY_BACK = '<nav class="way-back"><a href="../">Back to the clusters</a></nav>';

/** The changes to Bull Board for which it has no setting. */
export function adaptQueuePage(app: FastifyInstance, roleOf: RoleOf): void {
  app.addHook('onSend', (request, reply, payload, done) => {
    const isPage = typeof payload === 'string' && String(reply.getHeader('content-type')).startsWith('text/html');
    done(null, isPage ? adaptHtml(payload, prefixOf(request)) : payload);
  });
  // It leaves out the buttons of a read-only queue. This only spares a viewer the refusals.
  app.addHook<{ queues: object[] }>('preSerialization', (request, reply, payload, done) => {
    const isList = request.routeOptions.url === `${BOARD}/api/queues` && reply.statusCode === 200;
    if (!isList || roleOf(request) === 'admin') return done(null, payload);
    done(null, { queues: payload.queues.map((queue) => ({ ...queue, readOnlyMode: true, allowRetries: false })) });
  });
}

function adaptHtml(html: string, prefix: string): string {
  return html
    .replace(OUTSIDE_LINK, '')
    .replace('<base href="', `$&${prefix}`)
    .replace('</head>', `${STYLES}$&`)
    .replace('<div id="root">', `${WAY_BACK}$&`);
}

/** The path under which a proxy serves the dashboard. Only Bull Board needs it: the other links are relative. */
function prefixOf({ headers }: FastifyRequest): string {
  return /^((?:\/[\w.~-]+)+)\/?$/.exec(String(headers['x-forwarded-prefix']))?.[1] ?? '';
}
