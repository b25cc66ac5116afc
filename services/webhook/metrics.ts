import { X509Certificate } from 'node:crypto';
import { Counter, Histogram } from 'prom-client';
import { addGauge, SECONDS_BUCKETS, type Registry } from '../../lib/process/metrics.ts';
import type { ServingCertificate } from './tls.ts';

const WEBHOOKS = ['mutate', 'validate'] as const;
const RESULTS = ['allowed', 'refused', 'malformed', 'error'] as const;

type ReviewResult = (typeof RESULTS)[number];
export type ReviewRecorder = (webhook: (typeof WEBHOOKS)[number], result: ReviewResult, ms: number) => void;

/** No label comes from a request, since anyone who reaches the port could then add series without end. */
export function measureReviews(registry: Registry): ReviewRecorder {
  const registers = [registry];
  const reviews = new Counter({
    name: 'quorate_admission_reviews_total',
    help: 'Admission reviews that were answered.',
    labelNames: ['webhook', 'result'],
    registers,
  });
  const time = new Histogram({
    name: 'quorate_admission_duration_seconds',
    help: 'How long a review took.',
    labelNames: ['webhook'],
    buckets: SECONDS_BUCKETS,
    registers,
  });
  for (const webhook of WEBHOOKS) for (const result of RESULTS) reviews.inc({ webhook, result }, 0);
  return (webhook, result, ms) => {
    reviews.inc({ webhook, result });
    time.observe({ webhook }, ms / 1000);
  };
}

export function measureCertificate(registry: Registry, certificate: ServingCertificate): void {
  const name = 'quorate_webhook_certificate_expiry_timestamp_seconds';
  addGauge(registry, { name, help: 'When the certificate that this webhook serves expires.' }, () => [
    [{}, new X509Certificate(certificate.pair.cert).validToDate.getTime() / 1000],
  ]);
}
