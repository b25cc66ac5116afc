import { z } from 'zod';
import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { MachineDeletion, MachineTaint, ReadinessGate } from '../../../lib/api/control-plane.ts';
import { toCrd } from '../../../lib/api/crds.ts';
import { KubeadmConfigSpec } from '../../../lib/api/kubeadm-config.ts';
import type { AnyObject } from '../../../lib/kube/objects.ts';
import { Addresses, AGE, column, Conditions, Endpoint, FailureDomain, Reference } from './schema.ts';

/** Cluster API's kinds, with only the fields that the stand-in honours or Quorate writes. */

const optional = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject => z.object(shape).partial();
// Cluster API's webhook writes this into every Machine that has none.
const NODE_DELETION_SECONDS = 10;
const Ranges = z.object({ cidrBlocks: z.array(z.string()) });

const ClusterSchema = optional({
  spec: optional({
    paused: z.boolean(),
    controlPlaneEndpoint: Endpoint,
    controlPlaneRef: Reference,
    infrastructureRef: Reference,
    clusterNetwork: optional({ apiServerPort: z.int32(), serviceDomain: z.string(), services: Ranges, pods: Ranges }),
  }),
  status: optional({
    phase: z.string(),
    initialization: optional({ infrastructureProvisioned: z.boolean(), controlPlaneInitialized: z.boolean() }),
    failureDomains: z.array(FailureDomain),
    conditions: Conditions,
  }),
});

const MachineSchema = z.object({
  spec: z.object({
    clusterName: z.string().min(1).max(63),
    bootstrap: optional({ configRef: Reference, dataSecretName: z.string() }),
    infrastructureRef: Reference,
    version: z.string().optional(),
    providerID: z.string().optional(),
    failureDomain: z.string().optional(),
    // The stand-in only stores these two.
    readinessGates: z.array(ReadinessGate).optional(),
    taints: z.array(MachineTaint).optional(),
    deletion: MachineDeletion.extend({
      nodeDeletionTimeoutSeconds: z.int32().min(0).default(NODE_DELETION_SECONDS),
    }).default({ nodeDeletionTimeoutSeconds: NODE_DELETION_SECONDS }),
  }),
  status: optional({
    phase: z.string(),
    initialization: optional({ infrastructureProvisioned: z.boolean(), bootstrapDataSecretCreated: z.boolean() }),
    addresses: Addresses,
    nodeRef: z.object({ name: z.string() }),
    deletion: optional({ nodeDrainStartTime: z.string() }),
    conditions: Conditions,
  }).optional(),
});

const KubeadmConfigSchema = optional({
  spec: KubeadmConfigSpec,
  status: optional({
    dataSecretName: z.string(),
    initialization: optional({ dataSecretCreated: z.boolean() }),
    conditions: Conditions,
  }),
});

export function clusterApiCrds(): AnyObject[] {
  const phase = column('Phase', '.status.phase');
  return [
    toCrd({
      resource: CLUSTERS,
      schema: ClusterSchema.describe("The sandbox's stand-in for a Cluster API Cluster."),
      columns: [phase, column('Endpoint', '.spec.controlPlaneEndpoint.host'), AGE],
      shortNames: ['cl'],
    }),
    toCrd({
      resource: MACHINES,
      schema: MachineSchema.describe("The sandbox's stand-in for a Cluster API Machine."),
      columns: [
        column('Cluster', '.spec.clusterName'),
        column('Node', '.status.nodeRef.name'),
        column('Address', '.status.addresses[0].address'),
        phase,
        AGE,
        column('Version', '.spec.version'),
      ],
      shortNames: ['ma'],
    }),
    toCrd({
      resource: KUBEADM_CONFIGS,
      schema: KubeadmConfigSchema.describe("The sandbox's stand-in for a Cluster API KubeadmConfig."),
      columns: [column('Secret', '.status.dataSecretName'), AGE],
    }),
  ];
}
