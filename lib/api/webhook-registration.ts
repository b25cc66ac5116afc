import type { KubeObject } from '../kube/objects.ts';
import { GROUP, LABEL, MANAGER } from './names.ts';

export const WEBHOOK_PATHS = { mutate: '/mutate', validate: '/validate' } as const;
export const TEARDOWN_PATH = '/teardown';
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

/** Status writes are left out, so that a webhook that is down blocks nothing that is needed to bring it back. */
export const WEBHOOK_RULES: Readonly<Record<Role, object[]>> = {
  mutate: [WRITES],
  validate: [
    WRITES,
    ours(['UPDATE'], ['controlplanes/scale', 'etcdclusters/scale']),
    ours(['DELETE'], ['controlplanes', 'etcdclusters']),
    ours(['CREATE', 'UPDATE'], ['etcdmaintenances']),
  ],
};

/** The API server sends no KubeadmControlPlane that has not opted in, so Quorate can never block one. */
const OPTED_IN = {
  objectSelector: { matchExpressions: [{ key: LABEL.usesEtcd, operator: 'Exists' }] },
  rules: [
    {
      apiGroups: ['controlplane.cluster.x-k8s.io'],
      apiVersions: ['v1beta2'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['kubeadmcontrolplanes'],
    },
  ],
};

/** Clusters and templates only get warnings, so they can be written while the webhook is down. */
const CLUSTER_CLASS = {
  failurePolicy: 'Ignore',
  matchConditions: [
    { name: 'has-a-class', expression: "request.kind.kind != 'Cluster' || object.?spec.?topology.hasValue()" },
  ],
  rules: [
    ours(['CREATE', 'UPDATE'], ['controlplanetemplates']),
    {
      apiGroups: ['cluster.x-k8s.io'],
      apiVersions: ['v1beta2'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['clusters'],
    },
  ],
};

const CASCADING_USERS = [
  'system:kube-controller-manager',
  'system:serviceaccount:kube-system:generic-garbage-collector',
  'system:serviceaccount:kube-system:namespace-controller',
];

/** Matches only cascading deletions by Kubernetes itself. While the webhook is down they go through, in any order. */
const TEARDOWN = {
  failurePolicy: 'Ignore',
  objectSelector: { matchExpressions: [{ key: LABEL.clusterName, operator: 'Exists' }] },
  matchConditions: [
    { name: 'cascades', expression: `request.userInfo.username in ${JSON.stringify(CASCADING_USERS)}` },
    {
      name: 'may-be-ours',
      expression: `oldObject.metadata.labels.exists(key, key in ["${LABEL.etcdCluster}","${LABEL.controlPlaneName}"] || key == "${LABEL.managedBy}" && oldObject.metadata.labels[key] == "${MANAGER}")`,
    },
  ],
  // An infrastructure machine may be of any group.
  rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['DELETE'], resources: ['*'], scope: 'Namespaced' }],
};

/** All that the webhook's ServiceAccount needs. */
export const WEBHOOK_PERMISSIONS = [
  { apiGroups: [GROUP], resources: ['controlplanes', 'etcdclusters', 'etcdmaintenances'], verbs: ['get', 'list'] },
  { apiGroups: ['cluster.x-k8s.io'], resources: ['clusters', 'machines'], verbs: ['get', 'list'] },
  { apiGroups: [GROUP], resources: ['controlplanetemplates'], verbs: ['get'] },
  { apiGroups: ['cluster.x-k8s.io'], resources: ['clusterclasses'], verbs: ['get'] },
  { apiGroups: ['controlplane.cluster.x-k8s.io'], resources: ['kubeadmcontrolplanes'], verbs: ['get', 'list'] },
  { apiGroups: ['infrastructure.cluster.x-k8s.io'], resources: ['*'], verbs: ['get'] },
  { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
  { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
] as const;

/** The two objects that register the webhook, served at `origin` with a certificate that `caCert` signed. */
export function webhookConfigurations(origin: string, caCert: string): WebhookConfiguration[] {
  const webhook = (role: Role, path: string = WEBHOOK_PATHS[role]): object => ({
    name: `${role}.${GROUP}`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Fail',
    timeoutSeconds: 10,
    clientConfig: { url: `${origin}${path}`, caBundle: Buffer.from(caCert).toString('base64') },
    rules: WEBHOOK_RULES[role],
  });
  const configuration = (kind: string, webhooks: object[]): WebhookConfiguration => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: 'quorate' },
    webhooks,
  });
  // A later webhook may change the spec, and the `upgrading` annotation and the hold must then be decided again.
  const mutating = { ...webhook('mutate'), reinvocationPolicy: 'IfNeeded' };
  return [
    configuration('MutatingWebhookConfiguration', [mutating, { ...mutating, name: `kubeadm.${GROUP}`, ...OPTED_IN }]),
    configuration('ValidatingWebhookConfiguration', [
      webhook('validate'),
      { ...webhook('validate'), name: `cluster-class.${GROUP}`, ...CLUSTER_CLASS },
      { ...webhook('validate', TEARDOWN_PATH), name: `teardown.${GROUP}`, ...TEARDOWN },
    ]),
  ];
}
