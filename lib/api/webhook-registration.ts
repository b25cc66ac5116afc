import type { KubeObject } from '../kube/objects.ts';
import { GROUP } from './names.ts';

export const WEBHOOK_PATHS = { mutate: '/mutate', validate: '/validate' } as const;
type Role = keyof typeof WEBHOOK_PATHS;

export interface WebhookConfiguration extends KubeObject {
  webhooks: object[];
}

const ours = (operations: string[], resources: string[]): object => ({
  apiGroups: [GROUP],
  apiVersions: ['v1alpha1'],
  operations,
  resources,
});
const WRITES = ours(['CREATE', 'UPDATE'], ['controlplanes', 'etcdclusters']);

/** Only Quorate's own kinds, and not their status: a webhook that is down must block nothing that brings it back. */
export const WEBHOOK_RULES: Readonly<Record<Role, object[]>> = {
  mutate: [WRITES],
  validate: [
    WRITES,
    ours(['UPDATE'], ['controlplanes/scale', 'etcdclusters/scale']),
    ours(['DELETE'], ['etcdclusters']),
  ],
};

/** All that the webhook's ServiceAccount needs. */
export const WEBHOOK_PERMISSIONS = [
  { apiGroups: [GROUP], resources: ['controlplanes', 'etcdclusters'], verbs: ['get', 'list'] },
  { apiGroups: ['cluster.x-k8s.io'], resources: ['clusters', 'machines'], verbs: ['get', 'list'] },
  { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
] as const;

/** The two objects that register the webhook, served at `origin` with a certificate that `caCert` signed. */
export function webhookConfigurations(origin: string, caCert: string): WebhookConfiguration[] {
  const configuration = (kind: string, role: Role, settings: object = {}): WebhookConfiguration => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: 'quorate' },
    webhooks: [
      {
        name: `${role}.${GROUP}`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        failurePolicy: 'Fail',
        timeoutSeconds: 10,
        clientConfig: { url: `${origin}${WEBHOOK_PATHS[role]}`, caBundle: Buffer.from(caCert).toString('base64') },
        rules: WEBHOOK_RULES[role],
        ...settings,
      },
    ],
  });
  return [
    // A later webhook may change the spec, and the stamp and the hold must follow it.
    configuration('MutatingWebhookConfiguration', 'mutate', { reinvocationPolicy: 'IfNeeded' }),
    configuration('ValidatingWebhookConfiguration', 'validate'),
  ];
}
