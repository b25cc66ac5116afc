import { fastify, type FastifyError, type FastifyInstance, type onErrorHookHandler } from 'fastify';
import { mutate, validate } from '../../functions/admission/admit.ts';
import { Lookup } from '../../functions/admission/review/lookup.ts';
import {
  answer,
  parseReview,
  type AdmissionRequest,
  type AdmissionResponse,
} from '../../functions/admission/review/admission-review.ts';
import { keepTeardownOrder, parseCascadingDeletion } from '../../functions/admission/deletion/teardown-order.ts';
import { TEARDOWN_PATH, WEBHOOK_PATHS } from '../../lib/api/webhook-registration.ts';
import { explain, UserError } from '../../lib/process/errors.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/process/log.ts';
import { Registry } from '../../lib/process/metrics.ts';
import { listen, type Address } from '../lifecycle/listen.ts';
import type { Service } from '../lifecycle/service.ts';
import { measureCertificate, measureReviews, type ReviewRecorder } from './metrics.ts';
import { trackIdleConnections } from './idle-connections.ts';
import { ServingCertificate } from './tls.ts';

export interface WebhookOptions extends Address {
  kubeconfig?: string;
  tlsCert: string;
  tlsKey: string;
}

// A review makes at most two reads in a row, well inside the 10 s that the API server gives the webhook.
const READ_TIMEOUT_MS = 2000;
// A review holds the object twice, and the API server takes objects of up to 3 MiB.
const BODY_LIMIT_MIB = 7;

export async function startWebhook(options: WebhookOptions, log: Logger, registry = new Registry()): Promise<Service> {
  const certificate = new ServingCertificate(options.tlsCert, options.tlsKey);
  measureCertificate(registry, certificate);
  const config = loadKubeConfig(options.kubeconfig);
  const app = fastify({
    https: certificate.pair,
    bodyLimit: BODY_LIMIT_MIB * 2 ** 20,
    requestTimeout: 10_000,
    // `parseReview` refuses those keys, in a fraction of the time that Fastify takes to search the text.
    onProtoPoisoning: 'ignore',
    onConstructorPoisoning: 'ignore',
  });
  const kube = new KubeClient(config, { agent: 'quorate-webhook', timeoutMs: READ_TIMEOUT_MS });
  addRoutes(app, kube, measureReviews(registry), log);
  const stopFollowing = certificate.follow((pair) => app.server.setSecureContext(pair), log);
  const closeIdleConnections = trackIdleConnections(app.server);
  return {
    url: `https://${await listen(app, options)}`,
    async close() {
      stopFollowing();
      closeIdleConnections();
      await app.close();
      config.close();
    },
  };
}

function addRoutes(app: FastifyInstance, kube: KubeApi, record: ReviewRecorder, log: Logger): void {
  app.get('/healthz', () => 'ok');
  const route = <R extends Pick<AdmissionRequest, 'uid' | 'namespace' | 'name'> & { kind: { kind: string } }>(
    path: string,
    role: keyof typeof WEBHOOK_PATHS,
    parse: (body: unknown) => R,
    review: (request: R, lookup: Lookup, now: number) => Promise<AdmissionResponse>,
  ): void => {
    const onError: onErrorHookHandler = (_request, reply, cause, done) => {
      record(role, statusOf(cause) < 500 ? 'malformed' : 'error', reply.elapsedTime);
      done();
    };
    app.post(path, { onError }, async ({ body }) => {
      const started = performance.now();
      const request = parse(body);
      const about = { kind: request.kind.kind, namespace: request.namespace, name: request.name };
      const lookup = new Lookup(kube, request.namespace, (what, error) =>
        log.warn({ ...about, error: explain(error) }, `could not read ${what}`),
      );
      const response = await review(request, lookup, Date.now());
      if (!response.allowed) log.info(about, 'refused');
      const reviewed = answer(request, response);
      record(role, response.allowed ? 'allowed' : 'refused', performance.now() - started);
      return reviewed;
    });
  };
  route(WEBHOOK_PATHS.mutate, 'mutate', parseReview, mutate);
  route(WEBHOOK_PATHS.validate, 'validate', parseReview, validate);
  route(TEARDOWN_PATH, 'validate', parseCascadingDeletion, keepTeardownOrder);
  app.setErrorHandler((cause: FastifyError, _request, reply) => {
    const code = statusOf(cause);
    const error = code === 413 ? `This review is over ${BODY_LIMIT_MIB} MiB. Make the object smaller.` : explain(cause);
    log[code < 500 ? 'warn' : 'error']({ code, error }, 'review failed');
    return reply.code(code).send({ message: error });
  });
}

function statusOf(error: FastifyError): number {
  return error instanceof UserError ? 400 : (error.statusCode ?? 500);
}
