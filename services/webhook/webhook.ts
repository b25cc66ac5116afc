import { fastify, type FastifyError, type FastifyInstance } from 'fastify';
import { mutate, validate } from '../../functions/admit/admit.ts';
import { Lookup } from '../../functions/admit/lookup.ts';
import { answer, parseReview } from '../../functions/admit/review.ts';
import { WEBHOOK_PATHS } from '../../lib/api/webhook-registration.ts';
import { explain, UserError } from '../../lib/errors.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/log.ts';
import { listen, type Address } from '../cli/listen.ts';
import type { Service } from '../cli/service.ts';
import { quietConnections } from './quiet-connections.ts';
import { readServingPair } from './tls.ts';

export interface WebhookOptions extends Address {
  kubeconfig?: string;
  tlsCert: string;
  tlsKey: string;
}

// A review makes at most two reads in a row, well inside the 10 s that the API server gives the webhook.
const READ_TIMEOUT_MS = 2000;
// A review holds the object twice, and the API server takes objects of up to 3 MiB.
const BODY_LIMIT_MIB = 7;
const REVIEWERS = { mutate, validate };

export async function startWebhook(options: WebhookOptions, log: Logger): Promise<Service> {
  const https = readServingPair(options.tlsCert, options.tlsKey);
  const config = loadKubeConfig(options.kubeconfig);
  const app = fastify({ https, bodyLimit: BODY_LIMIT_MIB * 2 ** 20, requestTimeout: 10_000 });
  addRoutes(app, new KubeClient(config, { agent: 'quorate-webhook', timeoutMs: READ_TIMEOUT_MS }), log);
  const hangUp = quietConnections(app.server);
  return {
    url: `https://${await listen(app, options)}`,
    async close() {
      hangUp();
      await app.close();
      config.close();
    },
  };
}

function addRoutes(app: FastifyInstance, kube: KubeApi, log: Logger): void {
  app.get('/healthz', () => 'ok');
  for (const role of ['mutate', 'validate'] as const) {
    app.post(WEBHOOK_PATHS[role], async ({ body }) => {
      const request = parseReview(body);
      const about = { kind: request.kind.kind, namespace: request.namespace, name: request.name };
      const lookup = new Lookup(kube, request.namespace, (what, error) =>
        log.warn({ ...about, error: explain(error) }, `could not read ${what}`),
      );
      const response = await REVIEWERS[role](request, lookup, Date.now());
      if (!response.allowed) log.info(about, 'refused');
      return answer(request, response);
    });
  }
  app.setErrorHandler((cause: FastifyError, _request, reply) => {
    const code = cause instanceof UserError ? 400 : (cause.statusCode ?? 500);
    const error = code === 413 ? `This review is over ${BODY_LIMIT_MIB} MiB. Make the object smaller.` : explain(cause);
    log[code < 500 ? 'warn' : 'error']({ code, error }, 'review failed');
    return reply.code(code).send({ message: error });
  });
}
