import { z } from 'zod';
import type { Column } from '../../../lib/api/crds.ts';

/** Parts that the sandbox's CRDs share. */

export const Reference = z.object({ apiGroup: z.string(), kind: z.string(), name: z.string().min(1) });

export const Endpoint = z.object({ host: z.string().optional(), port: z.int32().min(1).max(65_535).optional() });

export const Addresses = z.array(z.object({ type: z.string(), address: z.string() }));

export const FailureDomain = z.object({
  name: z.string().min(1).describe('Name of the failure domain.'),
  controlPlane: z.boolean().optional().describe('Whether control-plane machines may be placed in it.'),
});

export const Conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.enum(['True', 'False', 'Unknown']),
      reason: z.string().optional(),
      message: z.string().optional(),
      lastTransitionTime: z.string().optional(),
      observedGeneration: z.int().optional(),
    }),
  )
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });

export const column = (name: string, jsonPath: string): Column => ({ name, type: 'string', jsonPath });

export const AGE: Column = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
