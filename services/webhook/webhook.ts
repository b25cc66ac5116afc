import { fastify, type FastifyError, type FastifyInstance } from 'fastify';
import { etcdClusterToRead, mutate, validate } from '../../functions/admit/admit.ts';
import { answer, parseReview, type AdmissionRequest } from '../../functions/admit/review.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { WEBHOOK_PATHS } from '../../lib/api/webhook-registration.ts';
import { explain, UserError } from '../../lib/errors.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/log.ts';
import { listen, type Address } from '../cli/listen.ts';
import type { Service } from '../cli/service.ts';
import { readServingPair } from './tls.ts';

export interface WebhookOptions extends Address {
  kubeconfig?: string;
  tlsCert: string;
  tlsKey: string;
}

// Well inside the 10 s that the API server gives the webhook.
const READ_TIMEOUT_MS = 2000;
// A review holds the object twice, and the API server takes objects of up to 3 MiB.
const BODY_LIMIT = 8 * 2 ** 20;

export async function startWebhook(options: WebhookOptions, log: Logger): Promise<Service> {
  const https = readServingPair(options.tlsCert, options.tlsKey);
  const config = loadKubeConfig(options.kubeconfig);
  const app = fastify({ https, bodyLimit: BODY_LIMIT, requestTimeout: 10_000 });
  addRoutes(app, new KubeClient(config, { agent: 'quorate-webhook', timeoutMs: READ_TIMEOUT_MS }), log);
  return {
    url: `https://${await listen(app, options)}`,
    async close() {
      await app.close();
      config.close();
    },
  };
}

function addRoutes(app: FastifyInstance, kube: KubeApi, log: Logger): void {
  app.get('/healthz', () => 'ok');
  app.post(WEBHOOK_PATHS.mutate, async ({ body }) => {
    const request = parseReview(body);
    return answer(request, mutate(request, await readEtcdCluster(kube, request, log), Date.now()));
  });
  app.post(WEBHOOK_PATHS.validate, ({ body }) => {
    const request = parseReview(body);
    const response = validate(request);
    const { kind, namespace, name } = request;
    if (!response.allowed) log.info({ kind: kind.kind, namespace, name }, 'refused');
    return answer(request, response);
  });
  app.setErrorHandler((cause: FastifyError, _request, reply) => {
    const code = cause instanceof UserError ? 400 : (cause.statusCode ?? 500);
    const error = explain(cause);
    log[code < 500 ? 'warn' : 'error']({ code, error }, 'review failed');
    return reply.code(code).send({ message: error });
  });
}

/** Fails open: the stored endpoints are kept, and a worker adds the hold if one is due. */
async function readEtcdCluster(
  kube: KubeApi,
  request: AdmissionRequest,
  log: Logger,
): Promise<EtcdCluster | undefined> {
  const { namespace } = request;
  const name = etcdClusterToRead(request);
  try {
    return name === undefined ? undefined : await kube.get(ETCD_CLUSTERS, { namespace, name });
  } catch (error) {
    log.warn({ namespace, name, error: explain(error) }, 'could not read the EtcdCluster');
    return undefined;
  }
}
