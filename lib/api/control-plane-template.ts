import { z } from 'zod';
import { resource } from '../kube/resources.ts';
import { ControlPlaneSpec } from './control-plane.ts';
import { API_VERSION } from './names.ts';

const { metadata, spec } = ControlPlaneSpec.shape.machineTemplate.shape;

// The version, the size and the machines' template come from the topology and its class. No two clusters share an etcd.
const TemplateSpec = ControlPlaneSpec.omit({ replicas: true, version: true, etcdClusterRef: true }).extend({
  machineTemplate: z
    .object({
      metadata,
      spec: spec.omit({ infrastructureRef: true }).optional().describe('The spec of each Machine.'),
    })
    .optional()
    .describe('What the machines are made from.'),
});

export const ControlPlaneTemplateSpec = z.object({
  template: z
    .object({
      metadata: metadata.describe('Labels and annotations for the ControlPlane.'),
      spec: TemplateSpec.optional().describe(
        "A ControlPlane's spec, without `replicas`, `version`, `etcdClusterRef` and `machineTemplate.spec.infrastructureRef`.",
      ),
    })
    .describe('What each ControlPlane is made from.'),
});

export const CONTROL_PLANE_TEMPLATES = resource(API_VERSION, 'ControlPlaneTemplate');
