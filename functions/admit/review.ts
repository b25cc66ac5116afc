import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { GROUP } from '../../lib/api/names.ts';
import { UserError } from '../../lib/errors.ts';
import { describeFault, type Fault } from './faults.ts';

/** The AdmissionReview on the wire, in both directions. */

const ENVELOPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' } as const;

const Review = z.object({
  apiVersion: z.literal(ENVELOPE.apiVersion),
  kind: z.literal(ENVELOPE.kind),
  request: z
    .object({
      uid: z.string().min(1),
      kind: z.object({ group: z.literal(GROUP), kind: z.enum([CONTROL_PLANES.kind, ETCD_CLUSTERS.kind]) }),
      operation: z.enum(['CREATE', 'UPDATE']),
      namespace: z.string().min(1),
      name: z.string().optional(),
      object: z.looseObject({}),
      oldObject: z.looseObject({}).nullish(),
    })
    .refine((request) => request.operation === 'CREATE' || Boolean(request.oldObject), {
      path: ['oldObject'],
      error: 'an update needs it',
    }),
});

export type AdmissionRequest = z.infer<typeof Review>['request'];

export interface AdmissionResponse {
  allowed: boolean;
  patchType?: 'JSONPatch';
  patch?: string;
  status?: { status: 'Failure'; code: number; reason: string; message: string };
}

export function parseReview(body: unknown): AdmissionRequest {
  const parsed = Review.safeParse(body);
  if (parsed.success) return parsed.data.request;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join('.') || 'body'}: ${message}`);
  throw new UserError(`This is not an AdmissionReview for Quorate. ${problems.join('; ')}`);
}

export function answer({ uid }: AdmissionRequest, response: AdmissionResponse): object {
  return { ...ENVELOPE, response: { uid, ...response } };
}

export function patchResponse(written: object, mutated: object): AdmissionResponse {
  const patch = jsonPatch.compare(written, mutated);
  if (patch.length === 0) return { allowed: true };
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}

export function verdictResponse(faults: Fault[]): AdmissionResponse {
  if (faults.length === 0) return { allowed: true };
  const message = faults.map((fault) => `${faults.length > 1 ? '\n* ' : ''}${describeFault(fault)}`).join('');
  return { allowed: false, status: { status: 'Failure', code: 422, reason: 'Invalid', message } };
}
