import { z } from 'zod';
import type { MachineAddress } from '../../../lib/api/cluster-api.ts';
import { toCrd, type KindDefinition } from '../../../lib/api/crds.ts';
import type { AnyObject, Condition, KubeObject } from '../../../lib/kube/objects.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { Addresses, AGE, column, Conditions, Endpoint, FailureDomain } from './schema.ts';

export const INFRASTRUCTURE_GROUP = 'infrastructure.cluster.x-k8s.io';
export const PROVIDER_FINALIZER = `${INFRASTRUCTURE_GROUP}/local`;

const ClusterSettings = z.object({
  failureDomains: z
    .array(FailureDomain.extend({ controlPlane: FailureDomain.shape.controlPlane.default(true) }))
    .optional()
    .describe('Failure domains to offer to the Cluster.'),
  privateNetwork: z
    .boolean()
    .optional()
    .describe('Whether the management cluster reaches only the load balancer. It applies to machines that boot later.'),
});

const LocalClusterSpec = ClusterSettings.extend({
  controlPlaneEndpoint: Endpoint.optional().describe('The load balancer. The provider sets it.'),
});

/** What some real providers do, and this one does only on request. docs/reference/sandbox.md describes each. */
const Behavior = z.enum([
  'SeparateShells',
  'RewriteYAML',
  'RequireVersion',
  'LimitUserData',
  'ExternalIPOnly',
  'PublicAddress',
  'WaitForNode',
  'ExternalCloudProvider',
]);
export type Behavior = z.infer<typeof Behavior>;

const MachineSettings = z.object({
  behaviors: z.array(Behavior).optional().describe('Ways in which to behave like certain real providers.'),
  bootDelaySeconds: z.int32().min(0).max(86_400).optional().describe('How long the machine waits before it boots.'),
  distribution: z
    .enum(['kubeadm', 'rke2-like'])
    .optional()
    .describe('`kubeadm` is the default. `rke2-like` servers make their own etcd CA.'),
});

const LocalMachineSpec = MachineSettings.extend({
  providerID: z.string().optional().describe('The provider sets it once the machine has booted.'),
});

interface ProviderStatus {
  initialization?: { provisioned?: boolean };
  conditions?: Condition[];
}

export interface LocalCluster extends KubeObject {
  spec?: z.infer<typeof LocalClusterSpec>;
  status?: ProviderStatus & { failureDomains?: z.infer<typeof FailureDomain>[] };
}

export interface LocalMachine extends KubeObject {
  spec?: z.infer<typeof LocalMachineSpec>;
  status?: ProviderStatus & { addresses?: MachineAddress[] };
}

const API_VERSION = `${INFRASTRUCTURE_GROUP}/v1alpha1`;
export const LOCAL_CLUSTERS = resource<LocalCluster>(API_VERSION, 'LocalCluster');
export const LOCAL_CLUSTER_TEMPLATES = resource(API_VERSION, 'LocalClusterTemplate');
export const LOCAL_MACHINES = resource<LocalMachine>(API_VERSION, 'LocalMachine');
export const LOCAL_MACHINE_TEMPLATES = resource(API_VERSION, 'LocalMachineTemplate');

const Status = z.object({ initialization: z.object({ provisioned: z.boolean() }), conditions: Conditions });
const ready = (name: string, field: string): ReturnType<typeof column> =>
  column(name, `.status.conditions[?(@.type=="Ready")].${field}`);

export function providerCrds(): AnyObject[] {
  const strings = z.record(z.string(), z.string());
  const metadata = z.object({ labels: strings, annotations: strings }).partial();
  const kinds: KindDefinition[] = [
    {
      resource: LOCAL_CLUSTERS,
      schema: z
        .object({ spec: LocalClusterSpec, status: Status.extend({ failureDomains: z.array(FailureDomain) }).partial() })
        .partial()
        .describe("A load balancer on loopback for a cluster's API servers."),
      columns: [ready('Ready', 'status'), column('Endpoint', '.spec.controlPlaneEndpoint.host'), AGE],
    },
    {
      resource: LOCAL_CLUSTER_TEMPLATES,
      schema: z
        .object({ spec: z.object({ template: z.object({ metadata, spec: ClusterSettings }).partial() }) })
        .describe('What a ClusterClass clones LocalClusters from.'),
      columns: [AGE],
    },
    {
      resource: LOCAL_MACHINES,
      schema: z
        .object({ spec: LocalMachineSpec, status: Status.extend({ addresses: Addresses }).partial() })
        .partial()
        .describe('A directory, a loopback address and the processes that its bootstrap data starts.'),
      columns: [ready('State', 'reason'), column('Address', '.status.addresses[0].address'), AGE],
    },
    {
      resource: LOCAL_MACHINE_TEMPLATES,
      schema: z
        .object({ spec: z.object({ template: z.object({ metadata, spec: MachineSettings }).partial() }) })
        .describe('What LocalMachines are cloned from.'),
      columns: [AGE],
    },
  ];
  // clusterctl finds the kinds to move by this label.
  return kinds.map((kind) => toCrd({ ...kind, labels: { 'clusterctl.cluster.x-k8s.io': '' } }));
}
