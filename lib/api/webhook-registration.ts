import type { KubeObject } from '../kube/objects.ts';
import { GROUP } from './names.ts';

export const WEBHOOK_PATHS = { mutate: '/mutate', validate: '/validate' } as const;

export interface WebhookConfiguration extends KubeObject {
  webhooks: object[];
}

/** The two objects that register the webhook, served at `origin` with a certificate that `caCert` signed. */
export function webhookConfigurations(origin: string, caCert: string): WebhookConfiguration[] {
  const configuration = (kind: string, role: keyof typeof WEBHOOK_PATHS): WebhookConfiguration => ({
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
        rules: [
          {
            apiGroups: [GROUP],
            apiVersions: ['v1alpha1'],
            operations: ['CREATE', 'UPDATE'],
            resources: ['controlplanes', 'etcdclusters'],
          },
        ],
      },
    ],
  });
  return [
    configuration('MutatingWebhookConfiguration', 'mutate'),
    configuration('ValidatingWebhookConfiguration', 'validate'),
  ];
}
