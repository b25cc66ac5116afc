import { isDeepStrictEqual } from 'node:util';
import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANE_TEMPLATES } from '../../lib/api/control-plane-template.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { asControlPlane, KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { UserError } from '../../lib/process/errors.ts';
import { clusterNameOf } from '../observe/owners.ts';
import { templateWarnings, topologyWarnings } from './warnings/cluster-class.ts';
import { withEtcdReference } from './mutation/defaults.ts';
import { deletionErrors } from './deletion/protection.ts';
import { embeddedEtcdErrors } from './validation/etcd-cluster-template.ts';
import type { ValidationError } from './review/validation-error.ts';
import type { AffectedMachines } from './review/affected-machines.ts';
import { etcdNamedBy, mutateKubeadmControlPlane, optInErrors } from './mutation/kubeadm-control-plane.ts';
import { controlPlaneWarnings, kubeadmWarnings } from './warnings/old-etcd.ts';
import type { Lookup } from './review/lookup.ts';
import { mutateControlPlane } from './mutation/control-plane.ts';
import { mutateEtcdCluster } from './mutation/etcd-cluster.ts';
import {
  patchResponse,
  validationResponse,
  type AdmissionRequest,
  type AdmissionResponse,
} from './review/admission-review.ts';
import { schemaErrors } from './validation/schema.ts';
import { isKubeadmControlPlane, requestedReplicas, writeOf, type Write } from './review/write.ts';
import { validateControlPlane } from './validation/control-plane.ts';
import { validateEtcdCluster } from './validation/etcd-cluster.ts';
import { replacementWarnings } from './warnings/replacements.ts';

/** The two answers of the webhook. All that they read comes through `lookup`, and they write nothing. */

const ALLOWED: AdmissionResponse = { allowed: true };

export async function mutate(request: AdmissionRequest, lookup: Lookup, now: number): Promise<AdmissionResponse> {
  if (request.kind.kind === KUBEADM_CONTROL_PLANES.kind) return admitKubeadm(request, lookup);
  const write = writeOf(request.kind.kind, request.object, request.oldObject);
  // The schema check comes next, and says better what is wrong.
  if (!write) return ALLOWED;
  const mutated = await applyMutations(write, lookup, now);
  // Defaults could turn a error that the API server forgives, because it is unchanged, into one that it doesn't.
  if (keepsSpec(request)) return patchResponse(write.written, { ...mutated.written, spec: write.written.spec });
  const errors = await errorsIfCrdRefuses(mutated, lookup);
  return errors.length > 0 ? validationResponse(errors) : patchResponse(write.written, mutated.written);
}

export async function validate(request: AdmissionRequest, lookup: Lookup, now: number): Promise<AdmissionResponse> {
  if (request.operation === 'DELETE') return validateDeletion(request, lookup);
  if (keepsSpec(request)) return ALLOWED;
  const { kind } = request.kind;
  if (kind === CLUSTERS.kind) return validationResponse([], await topologyWarnings(request, lookup));
  if (kind === CONTROL_PLANE_TEMPLATES.kind) return validationResponse([], templateWarnings(request));
  const write = kind === 'Scale' ? await scaling(request, lookup) : writeOf(kind, request.object, request.oldObject);
  // The CRD holds every rule about replicas, so only a warning is lost.
  if (!write && kind === 'Scale') return ALLOWED;
  if (!write) throw new UserError(`request.object does not match the schema of ${kind}.`);
  const [affected, embedded, tooOld] = await Promise.all([
    lookup.affectedMachines(write),
    embeddedErrors(write, lookup),
    kubeadmWarnings(write, lookup),
  ]);
  return validationResponse(
    [...errorsOf(write, affected), ...embedded],
    [...replacementWarnings(write, affected, now), ...tooOld],
  );
}

async function embeddedErrors({ kind, written, stored }: Write, lookup: Lookup): Promise<ValidationError[]> {
  if (kind !== 'ControlPlane' || !written.spec.etcdClusterTemplate || !written.spec.etcdClusterRef) return [];
  return embeddedEtcdErrors(written, stored, await lookup.get(ETCD_CLUSTERS, written.spec.etcdClusterRef.name));
}

/** Its own webhooks judge all the rest. */
async function admitKubeadm(
  { object: written, oldObject }: AdmissionRequest,
  lookup: Lookup,
): Promise<AdmissionResponse> {
  if (!isKubeadmControlPlane(written)) return ALLOWED;
  const stored = isKubeadmControlPlane(oldObject) ? oldObject : undefined;
  const name = etcdNamedBy(written);
  const etcd = name ? await lookup.get(ETCD_CLUSTERS, name) : undefined;
  const errors = optInErrors(written, stored, etcd);
  if (errors.length > 0) return validationResponse(errors);
  const mutated = mutateKubeadmControlPlane(written, stored, etcd);
  const view = asControlPlane(mutated);
  const warnings = view ? controlPlaneWarnings(view, asControlPlane(stored), etcd) : [];
  return { ...validationResponse([], warnings), ...patchResponse(written, mutated) };
}

function keepsSpec({ operation, object, oldObject }: AdmissionRequest): boolean {
  return (
    operation === 'UPDATE' && object?.['spec'] !== undefined && isDeepStrictEqual(object['spec'], oldObject?.['spec'])
  );
}

async function applyMutations(write: Write, lookup: Lookup, now: number): Promise<Write> {
  if (write.kind === 'EtcdCluster') return { ...write, written: mutateEtcdCluster(write.written, write.stored, now) };
  const name = withEtcdReference(write.written).spec.etcdClusterRef?.name;
  // Unread, the stored endpoints are kept, and a worker adds the hold if one is due.
  const etcd = name === undefined ? undefined : await lookup.get(ETCD_CLUSTERS, name);
  return { ...write, written: mutateControlPlane(write.written, write.stored, etcd) };
}

function errorsOf(write: Write, affected?: AffectedMachines): ValidationError[] {
  if (write.kind === 'EtcdCluster') return validateEtcdCluster(write.written, write.stored);
  return validateControlPlane(write.written, write.stored, affected?.own);
}

/** A write that the CRD refuses never reaches `validate`, so this is the last chance to give all its errors at once. */
async function errorsIfCrdRefuses(write: Write, lookup: Lookup): Promise<ValidationError[]> {
  const schema = schemaErrors(write);
  if (schema.length === 0 && !errorsOf(write).some((error) => error.inCrd)) return [];
  const errors = [...errorsOf(write, await lookup.affectedMachines(write)), ...(await embeddedErrors(write, lookup))];
  if (errors.length === 0) return [];
  const named = new Set(errors.map(({ field }) => field));
  return [...errors, ...schema.filter(({ field }) => !named.has(field.replace(/\[\d+\]$/, '')))];
}

/** `kubectl scale` as the write that it amounts to. */
async function scaling({ resource, name, object }: AdmissionRequest, lookup: Lookup): Promise<Write | undefined> {
  const replicas = requestedReplicas(object);
  const parent = [CONTROL_PLANES, ETCD_CLUSTERS].find(({ plural }) => plural === resource?.resource);
  if (!parent || !name) throw new UserError('A review of a Scale needs request.resource and request.name.');
  const stored = await lookup.get<ControlPlane | EtcdCluster>(parent, name);
  return stored && writeOf(parent.kind, { ...stored, spec: { ...stored.spec, replicas } }, stored);
}

async function validateDeletion(
  { kind, oldObject, options }: AdmissionRequest,
  lookup: Lookup,
): Promise<AdmissionResponse> {
  const object = writeOf(kind.kind, oldObject, undefined)?.written;
  if (!object) return ALLOWED;
  const related = await lookup.clusterObjects(clusterOf(object));
  return validationResponse(deletionErrors(object, related, options?.propagationPolicy ?? undefined));
}

const clusterOf = (object: ControlPlane | EtcdCluster): string =>
  'clusterName' in object.spec ? object.spec.clusterName : clusterNameOf(object);
