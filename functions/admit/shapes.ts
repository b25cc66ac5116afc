import { z } from 'zod';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';

/**
 * The API server checks an object against its schema only after mutation, so anything may arrive. These shapes cover
 * just what admission reads. The full schemas would refuse what mutation is there to mend, such as a blank endpoint.
 */

const strings = z.record(z.string(), z.string()).optional();
const labelled = z.object({ labels: strings, annotations: strings });
const common = {
  version: z.string(),
  replicas: z.number().optional(),
  machineTemplate: z.object({ metadata: labelled.optional(), spec: z.object({ version: z.string().optional() }) }),
};

const external = z.object({ endpoints: z.array(z.string()).optional() }).optional();
const strategy = z.object({ rollingUpdate: z.object({}).optional() }).optional();

const ControlPlaneShape = z.object({
  metadata: labelled,
  spec: z.object({
    ...common,
    etcdClusterRef: z.object({ name: z.string().min(1) }).optional(),
    kubeadmConfigSpec: z
      .object({ clusterConfiguration: z.object({ etcd: z.object({ external }).optional() }).optional() })
      .optional(),
    rollout: z.object({ strategy }).optional(),
  }),
});

const EtcdClusterShape = z.object({
  metadata: labelled,
  spec: z.object({
    ...common,
    extraArgs: z.array(z.object({ name: z.string() })).optional(),
    extraSANs: z.array(z.string()).optional(),
    rollout: z.object({ after: z.string().optional() }).optional(),
  }),
});

export function isControlPlane(object: unknown): object is ControlPlane {
  return ControlPlaneShape.safeParse(object).success;
}

export function isEtcdCluster(object: unknown): object is EtcdCluster {
  return EtcdClusterShape.safeParse(object).success;
}
