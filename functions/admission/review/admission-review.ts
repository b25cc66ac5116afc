import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANE_TEMPLATES } from '../../../lib/api/control-plane-template.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { GROUP } from '../../../lib/api/names.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { formatError, type ValidationError } from './validation-error.ts';

/** Parses an AdmissionReview, and builds the response to it. */

const ENVELOPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' } as const;

const Review = z.object({
  apiVersion: z.literal(ENVELOPE.apiVersion),
  kind: z.literal(ENVELOPE.kind),
  request: z
    .object({
      uid: z.string().min(1).max(128),
      kind: z.discriminatedUnion('group', [
        z.object({
          group: z.literal(GROUP),
          kind: z.enum([CONTROL_PLANES.kind, ETCD_CLUSTERS.kind, ETCD_MAINTENANCES.kind, CONTROL_PLANE_TEMPLATES.kind]),
        }),
        z.object({ group: z.literal('cluster.x-k8s.io'), kind: z.literal(CLUSTERS.kind) }),
        z.object({ group: z.literal('controlplane.cluster.x-k8s.io'), kind: z.literal(KUBEADM_CONTROL_PLANES.kind) }),
        z.object({ group: z.literal('autoscaling'), kind: z.literal('Scale') }),
      ]),
      resource: z.object({ resource: z.string() }).optional(),
      operation: z.enum(['CREATE', 'UPDATE', 'DELETE']),
      namespace: z.string().min(1).max(63),
      name: z.string().max(1024).optional(),
      object: z.looseObject({}).nullish(),
      oldObject: z.looseObject({}).nullish(),
      options: z.object({ propagationPolicy: z.string().nullish() }).nullish(),
    })
    .refine((request) => request.operation === 'DELETE' || Boolean(request.object), {
      path: ['object'],
      error: 'a create or an update needs it',
    })
    .refine((request) => request.operation === 'CREATE' || Boolean(request.oldObject), {
      path: ['oldObject'],
      error: 'an update or a deletion needs it',
    }),
});

const compiledReview = z.compile(Review);

// These are several times what the largest valid review needs: two copies of an object, with their managed fields.
const MAX_DEPTH = 64;
const MAX_VALUES = 200_000;
const MAX_ERRORS = 200;

export type AdmissionRequest = z.infer<typeof Review>['request'];

export interface AdmissionResponse {
  allowed: boolean;
  patchType?: 'JSONPatch';
  patch?: string;
  warnings?: string[];
  status?: { status: 'Failure'; code: number; reason: string; message: string };
}

export function parseReview(body: unknown): AdmissionRequest {
  checkSizeAndKeys(body);
  const parsed = compiledReview.safeParse(body);
  if (parsed.success) return parsed.data.request;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join('.') || 'body'}: ${message}`);
  throw new UserError(`This is not an AdmissionReview for Quorate. ${problems.join('; ')}`);
}

/**
 * This runs before anything else, because later code recurses without a limit and copies keys without checking them.
 */
function checkSizeAndKeys(body: unknown): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (depth > MAX_DEPTH) throw new UserError(`This review is nested more than ${MAX_DEPTH} levels deep.`);
    if (++values > MAX_VALUES) throw new UserError(`This review holds more than ${MAX_VALUES} values.`);
    if (typeof value !== 'object' || value === null) return;
    if (Array.isArray(value)) return value.forEach((child) => visit(child, depth + 1));
    for (const key in value) {
      const child: unknown = value[key as keyof object];
      if (key === '__proto__' || (key === 'constructor' && child instanceof Object && 'prototype' in child))
        throw new UserError(`This review has the key "${key}", which no Kubernetes object needs.`);
      visit(child, depth + 1);
    }
  };
  visit(body, 0);
}

export function answer({ uid }: Pick<AdmissionRequest, 'uid'>, response: AdmissionResponse): object {
  return { ...ENVELOPE, response: { uid, ...response } };
}

export function patchResponse(written: object, mutated: object): AdmissionResponse {
  const patch = jsonPatch.compare(written, mutated);
  if (patch.length === 0) return { allowed: true };
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}

export function validationResponse(errors: ValidationError[], warnings: string[] = []): AdmissionResponse {
  if (errors.length === 0) return warnings.length > 0 ? { allowed: true, warnings } : { allowed: true };
  const lines = errors.slice(0, MAX_ERRORS).map(formatError);
  if (errors.length > MAX_ERRORS) lines.push(`And ${errors.length - MAX_ERRORS} more.`);
  const message = lines.map((line) => (lines.length > 1 ? `\n* ${line}` : line)).join('');
  return { allowed: false, status: { status: 'Failure', code: 422, reason: 'Invalid', message } };
}
