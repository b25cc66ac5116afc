import { z } from 'zod';
import type { AnyObject, KubeObject } from '../kube/objects.ts';
import { CRDS, type Resource } from '../kube/resources.ts';
import {
  BACKUP_RULES,
  CONTROL_PLANE_RULES,
  ETCD_CLUSTER_RULES,
  MAINTENANCE_RULES,
  RESTORE_RULES,
  ROLLOUT_POLICY_RULES,
  type CelRule,
} from './cel-rules.ts';
import { CONTROL_PLANE_TEMPLATES, ControlPlaneTemplateSpec } from './control-plane-template.ts';
import { CONTROL_PLANES, ControlPlaneSpec, ControlPlaneStatus } from './control-plane.ts';
import { ETCD_BACKUPS, EtcdBackupSpec, EtcdBackupStatus } from './etcd-backup.ts';
import { ETCD_CLUSTERS, EtcdClusterSpec, EtcdClusterStatus } from './etcd-cluster.ts';
import { ETCD_MAINTENANCES, EtcdMaintenanceSpec, EtcdMaintenanceStatus } from './etcd-maintenance.ts';
import { ETCD_RESTORES, EtcdRestoreSpec, EtcdRestoreStatus } from './etcd-restore.ts';
import { ROLLOUT_POLICIES, RolloutPolicySpec } from './rollout-policy.ts';

export interface Column {
  name: string;
  type: 'string' | 'integer' | 'boolean' | 'date';
  jsonPath: string;
  /** 1 shows the column only with `-o wide`. */
  priority?: number;
}

export interface KindDefinition {
  resource: Resource<KubeObject>;
  /** The schema of the whole object, without `apiVersion`, `kind` and `metadata`. */
  schema: z.ZodObject;
  rules?: CelRule[];
  columns: Column[];
  shortNames?: string[];
  scalable?: boolean;
  clusterScoped?: boolean;
  selectableFields?: string[];
  labels?: Record<string, string>;
}

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const conditionColumn = (name: string, type: string, field: string, priority?: number): Column => ({
  name,
  type: 'string',
  jsonPath: `.status.conditions[?(@.type=="${type}")].${field}`,
  priority,
});

const AGE: Column = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
// kubectl shows a date as an age. It is empty unless the other columns are out of date.
const STALE: Column = { ...conditionColumn('Stale', 'Stale', 'lastTransitionTime'), type: 'date' };

const columns = (clusterPath: string, wide: Column): Column[] => [
  { name: 'Cluster', type: 'string', jsonPath: clusterPath },
  conditionColumn('Available', 'Available', 'status'),
  { name: 'Desired', type: 'integer', jsonPath: '.spec.replicas' },
  { name: 'Current', type: 'integer', jsonPath: '.status.replicas' },
  { name: 'Ready', type: 'integer', jsonPath: '.status.readyReplicas' },
  { name: 'Up-to-date', type: 'integer', jsonPath: '.status.upToDateReplicas' },
  { name: 'Version', type: 'string', jsonPath: '.spec.version' },
  conditionColumn('State', 'Settled', 'reason'),
  STALE,
  AGE,
  { ...wide, priority: 1 },
  conditionColumn('Message', 'Settled', 'message', 1),
];

const objectSchema = (description: string, spec: z.ZodObject, status: z.ZodObject): z.ZodObject =>
  z
    .object({
      spec: spec.describe('The desired state.'),
      status: status.optional().describe('The state that Quorate last observed.'),
    })
    .describe(description);

// clusterctl finds the kinds to move by this label.
const MOVABLE = { 'clusterctl.cluster.x-k8s.io': '' };

export const KINDS: KindDefinition[] = [
  {
    resource: CONTROL_PLANES,
    schema: objectSchema('A Kubernetes control plane on Cluster API machines.', ControlPlaneSpec, ControlPlaneStatus),
    rules: CONTROL_PLANE_RULES,
    columns: columns('.metadata.labels.cluster\\.x-k8s\\.io/cluster-name', {
      name: 'Etcd',
      type: 'string',
      jsonPath: '.spec.etcdClusterRef.name',
    }),
    shortNames: ['qcp'],
    scalable: true,
    labels: MOVABLE,
  },
  {
    resource: ETCD_CLUSTERS,
    schema: objectSchema('An etcd cluster on Cluster API machines of its own.', EtcdClusterSpec, EtcdClusterStatus),
    rules: ETCD_CLUSTER_RULES,
    columns: columns('.spec.clusterName', { name: 'Endpoints', type: 'string', jsonPath: '.status.endpoints' }),
    shortNames: ['qetcd'],
    scalable: true,
    selectableFields: ['.spec.clusterName'],
    labels: MOVABLE,
  },
  {
    resource: ETCD_MAINTENANCES,
    schema: objectSchema(
      'Backups, defragmentation and monitoring for the stacked etcd of a KubeadmControlPlane. It changes no machine.',
      EtcdMaintenanceSpec,
      EtcdMaintenanceStatus,
    ),
    rules: MAINTENANCE_RULES,
    columns: [
      { name: 'Cluster', type: 'string', jsonPath: '.spec.clusterName' },
      conditionColumn('Available', 'Available', 'status'),
      { name: 'Last backup', type: 'date', jsonPath: '.status.lastBackup.takenAt' },
      conditionColumn('State', 'Settled', 'reason'),
      STALE,
      AGE,
      conditionColumn('Message', 'Settled', 'message', 1),
    ],
    selectableFields: ['.spec.clusterName'],
    // It has no owner until Quorate has seen it, which a pause of its Cluster delays.
    labels: { ...MOVABLE, 'clusterctl.cluster.x-k8s.io/move': '' },
  },
  {
    resource: ETCD_BACKUPS,
    schema: objectSchema(
      "One snapshot of a cluster's etcd. Deleting this object leaves the snapshot in storage.",
      EtcdBackupSpec,
      EtcdBackupStatus,
    ),
    rules: BACKUP_RULES,
    columns: [
      { name: 'Cluster', type: 'string', jsonPath: '.spec.clusterName' },
      { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
      { name: 'Revision', type: 'integer', jsonPath: '.status.revision' },
      { name: 'Bytes', type: 'integer', jsonPath: '.status.sizeBytes' },
      { name: 'Kubernetes', type: 'string', jsonPath: '.status.kubernetesVersion' },
      { name: 'Keys', type: 'boolean', jsonPath: '.status.hasKeys' },
      { name: 'Taken', type: 'date', jsonPath: '.status.takenAt' },
      { name: 'Stored', type: 'integer', jsonPath: '.status.storedBytes', priority: 1 },
      { name: 'Path', type: 'string', jsonPath: '.spec.stored.path', priority: 1 },
      { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
    ],
    selectableFields: ['.spec.clusterName'],
    // A backup has no owner, so that it outlives its Cluster. This label makes clusterctl move it anyway.
    labels: { ...MOVABLE, 'clusterctl.cluster.x-k8s.io/move': '' },
  },
  {
    resource: ETCD_RESTORES,
    schema: objectSchema(
      "A request to replace a cluster's external etcd with a new one, restored from a backup or a surviving member.",
      EtcdRestoreSpec,
      EtcdRestoreStatus,
    ),
    rules: RESTORE_RULES,
    columns: [
      { name: 'Cluster', type: 'string', jsonPath: '.spec.clusterName' },
      { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
      AGE,
      { name: 'Message', type: 'string', jsonPath: '.status.message' },
    ],
    selectableFields: ['.spec.clusterName'],
  },
  {
    resource: CONTROL_PLANE_TEMPLATES,
    schema: z
      .object({ spec: ControlPlaneTemplateSpec.describe('The desired state.') })
      .describe('The control plane of a ClusterClass.'),
    columns: [AGE],
    labels: MOVABLE,
  },
  {
    resource: ROLLOUT_POLICIES,
    schema: z
      .object({ spec: RolloutPolicySpec.describe('The desired state.') })
      .describe('A limit on how many clusters replace healthy machines at once, and their order. It has no namespace.'),
    rules: ROLLOUT_POLICY_RULES,
    columns: [
      { name: 'At once', type: 'integer', jsonPath: '.spec.maxConcurrent' },
      { name: 'Ordered by', type: 'string', jsonPath: '.spec.order.label' },
      AGE,
      {
        name: 'Places',
        type: 'string',
        jsonPath: '.metadata.annotations.quorate\\.cluster\\.x-k8s\\.io/places',
        priority: 1,
      },
    ],
    clusterScoped: true,
  },
];

/** A structural schema, as the API server wants it. */
export function openApiSchema(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      delete jsonSchema.propertyNames;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) jsonSchema.format = 'int64';
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER || jsonSchema.maximum === 2 ** 31 - 1)
        delete jsonSchema.maximum;
    },
  });
}

function attach(root: JsonSchema, { on, ...rule }: CelRule): void {
  const field = on.split('.').reduce((parent, name) => parent.properties?.[name] as JsonSchema, root);
  field['x-kubernetes-validations'] = [...((field['x-kubernetes-validations'] as object[] | undefined) ?? []), rule];
}

export function toCrd(definition: KindDefinition): AnyObject {
  const { apiVersion, kind, plural } = definition.resource;
  const [group = '', version = ''] = apiVersion.split('/');
  const schema = openApiSchema(definition.schema);
  for (const rule of definition.rules ?? []) attach(schema, rule);
  const envelope = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  const scale = {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.status.selector',
  };
  return {
    apiVersion: CRDS.apiVersion,
    kind: CRDS.kind,
    metadata: { name: `${plural}.${group}`, labels: { 'cluster.x-k8s.io/v1beta2': version, ...definition.labels } },
    spec: {
      group,
      scope: definition.clusterScoped ? 'Cluster' : 'Namespaced',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames: definition.shortNames,
        categories: ['cluster-api'],
      },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          additionalPrinterColumns: definition.columns,
          selectableFields: definition.selectableFields?.map((jsonPath) => ({ jsonPath })),
          subresources: { status: {}, scale: definition.scalable ? scale : undefined },
          schema: { openAPIV3Schema: { ...schema, properties: { ...envelope, ...schema.properties } } },
        },
      ],
    },
  };
}

export const quorateCrds = (): AnyObject[] => KINDS.map(toCrd);
