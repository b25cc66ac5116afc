import { z } from 'zod';
import { resource } from '../kube/resources.ts';
import { ControlPlaneSpec } from './control-plane.ts';
import { API_VERSION } from './names.ts';

const { metadata, spec } = ControlPlaneSpec.shape.machineTemplate.shape;

// The Cluster's topology and its ClusterClass supply the version, the replicas and the infrastructure template. There
// is no `etcdClusterRef`, because every cluster of the class would then share one etcd.
const TemplateSpec = ControlPlaneSpec.omit({ replicas: true, version: true, etcdClusterRef: true }).extend({
  machineTemplate: z
    .object({
      metadata,
      spec: spec.omit({ infrastructureRef: true }).optional().describe('The spec of each Machine.'),
    })
    .optional()
    .describe('The template for the Machines.'),
});

export const ControlPlaneTemplateSpec = z.object({
  template: z
    .object({
      metadata: metadata.describe('Labels and annotations for the ControlPlane.'),
      spec: TemplateSpec.optional().describe(
        "A ControlPlane's spec, without `replicas`, `version`, `etcdClusterRef` and `machineTemplate.spec.infrastructureRef`.",
      ),
    })
    .describe('The template for each ControlPlane.'),
});

export const CONTROL_PLANE_TEMPLATES = resource(API_VERSION, 'ControlPlaneTemplate');
