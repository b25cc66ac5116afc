import { isDeepStrictEqual } from 'node:util';
import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANE_TEMPLATES } from '../../lib/api/control-plane-template.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { UserError } from '../../lib/process/errors.ts';
import { clusterNameOf } from '../model/world.ts';
import { deletionErrors } from './deletion/protection.ts';
import { mutateControlPlane } from './mutation/control-plane.ts';
import { withEtcdReference } from './mutation/defaults.ts';
import { mutateEtcdCluster } from './mutation/etcd-cluster.ts';
import { etcdNamedBy, mutateKubeadmControlPlane } from './mutation/kubeadm-control-plane.ts';
import {
  patchResponse,
  validationResponse,
  type AdmissionRequest,
  type AdmissionResponse,
} from './review/admission-review.ts';
import type { AffectedMachines } from './review/affected-machines.ts';
import type { Lookup } from './review/lookup.ts';
import type { ValidationError } from './review/validation-error.ts';
import { isKubeadmControlPlane, isWholeMaintenance, requestedReplicas, writeOf, type Write } from './review/write.ts';
import { validateControlPlane } from './validation/control-plane.ts';
import { etcdTemplateErrors } from './validation/etcd-cluster-template.ts';
import { validateEtcdCluster } from './validation/etcd-cluster.ts';
import { validateMaintenance } from './validation/etcd-maintenance.ts';
import { validateKubeadmControlPlane } from './validation/kubeadm-control-plane.ts';
import { schemaErrors } from './validation/schema.ts';
import { templateWarnings, topologyWarnings } from './warnings/cluster-class.ts';
import { flagWarnings } from './warnings/etcd-flags.ts';
import { handOverWarnings } from './warnings/hand-over.ts';
import { missingTemplateWarnings } from './warnings/missing-templates.ts';
import { controlPlaneWarnings, oldEtcdWarnings } from './warnings/old-etcd.ts';
import { replacementWarnings } from './warnings/replacements.ts';
import { rotationWarnings } from './warnings/rotation.ts';
import { undoneUpgradeWarnings } from './warnings/undone-upgrade.ts';

/** The webhook's two entry points, `mutate` and `validate`. They read only through `lookup`, and write nothing. */

const ALLOWED: AdmissionResponse = { allowed: true };

export async function mutate(request: AdmissionRequest, lookup: Lookup, now: number): Promise<AdmissionResponse> {
  if (request.kind.kind === KUBEADM_CONTROL_PLANES.kind) return admitKubeadm(request, lookup);
  const write = writeOf(request.kind.kind, request.object, request.oldObject);
  // The API server checks the schema next, and explains the problem better.
  if (!write) return ALLOWED;
  const mutated = await applyMutations(write, lookup, now);
  // The API server tolerates an invalid field only while it is unchanged, so add no defaults to an unchanged spec.
  if (keepsSpec(request)) return patchResponse(write.written, { ...mutated.written, spec: write.written.spec });
  const errors = await errorsIfCrdRefuses(mutated, lookup);
  return errors.length > 0 ? validationResponse(errors) : patchResponse(write.written, mutated.written);
}

export async function validate(request: AdmissionRequest, lookup: Lookup, now: number): Promise<AdmissionResponse> {
  if (request.operation === 'DELETE') return validateDeletion(request, lookup);
  if (keepsSpec(request)) return ALLOWED;
  const { kind } = request.kind;
  if (kind === CLUSTERS.kind) return validationResponse([], await topologyWarnings(request, lookup));
  if (kind === ETCD_MAINTENANCES.kind) return admitMaintenance(request, lookup);
  if (kind === CONTROL_PLANE_TEMPLATES.kind) return validationResponse([], templateWarnings(request));
  const write =
    kind === 'Scale' ? await scaleAsWrite(request, lookup) : writeOf(kind, request.object, request.oldObject);
  // If the object could not be read, only a warning is lost, since the CRD enforces every rule about replicas.
  if (!write && kind === 'Scale') return ALLOWED;
  if (!write) throw new UserError(`request.object does not match the schema of ${kind}.`);
  const [affected, ofTemplate, tooOld, missing, handOver] = await Promise.all([
    lookup.affectedMachines(write),
    templateErrors(write, lookup),
    oldEtcdWarnings(write, lookup),
    missingTemplateWarnings(write, lookup),
    handOverWarnings(write, lookup),
  ]);
  return validationResponse(
    [...errorsOf(write, affected), ...ofTemplate],
    [
      ...(undoneUpgradeWarnings(write) ?? replacementWarnings(write, affected, now)),
      ...rotationWarnings(write),
      ...tooOld,
      ...flagWarnings(write),
      ...missing,
      ...handOver,
    ],
  );
}

async function templateErrors({ kind, written, stored }: Write, lookup: Lookup): Promise<ValidationError[]> {
  if (kind !== 'ControlPlane' || !written.spec.etcdClusterTemplate || !written.spec.etcdClusterRef) return [];
  return etcdTemplateErrors(written, stored, await lookup.get(ETCD_CLUSTERS, written.spec.etcdClusterRef.name));
}

/** Handles only the use of an EtcdCluster. Cluster API's own webhooks check the rest of a KubeadmControlPlane. */
async function admitKubeadm(
  { object: written, oldObject }: AdmissionRequest,
  lookup: Lookup,
): Promise<AdmissionResponse> {
  if (!isKubeadmControlPlane(written)) return ALLOWED;
  const stored = isKubeadmControlPlane(oldObject) ? oldObject : undefined;
  const name = etcdNamedBy(written) ?? etcdNamedBy(stored);
  const etcd = name ? await lookup.get(ETCD_CLUSTERS, name) : undefined;
  const errors = validateKubeadmControlPlane(written, stored, etcd);
  if (errors.length > 0) return validationResponse(errors);
  const mutated = mutateKubeadmControlPlane(written, stored, etcd);
  const warnings = controlPlaneWarnings(mutated, stored, etcd);
  return { ...validationResponse([], warnings), ...patchResponse(written, mutated) };
}

async function admitMaintenance({ object, oldObject }: AdmissionRequest, lookup: Lookup): Promise<AdmissionResponse> {
  if (!isWholeMaintenance(object)) throw new UserError('request.object does not match the schema of EtcdMaintenance.');
  const stored = isWholeMaintenance(oldObject) ? oldObject : undefined;
  const { errors, warnings } = validateMaintenance(object, stored, await lookup.whyUnused(object));
  return validationResponse(errors, warnings);
}

function keepsSpec({ operation, object, oldObject }: AdmissionRequest): boolean {
  return (
    operation === 'UPDATE' && object?.['spec'] !== undefined && isDeepStrictEqual(object['spec'], oldObject?.['spec'])
  );
}

async function applyMutations(write: Write, lookup: Lookup, now: number): Promise<Write> {
  if (write.kind === 'EtcdCluster') return { ...write, written: mutateEtcdCluster(write.written, write.stored, now) };
  const name = withEtcdReference(write.written).spec.etcdClusterRef?.name;
  // If the EtcdCluster can't be read, keep the existing endpoints. The next reconcile adds the hold if it is needed.
  const etcd = name === undefined ? undefined : await lookup.get(ETCD_CLUSTERS, name);
  return { ...write, written: mutateControlPlane(write.written, write.stored, etcd) };
}

function errorsOf(write: Write, affected?: AffectedMachines): ValidationError[] {
  if (write.kind === 'EtcdCluster') return validateEtcdCluster(write.written, write.stored);
  return validateControlPlane(write.written, write.stored, affected?.own);
}

/**
 * A write that the CRD refuses never reaches `validate`, so the user would see the webhook's errors only on a second
 * try. For such a write, this returns the errors of both. For any other it returns none, because a later mutating
 * webhook may still correct the object.
 */
async function errorsIfCrdRefuses(write: Write, lookup: Lookup): Promise<ValidationError[]> {
  const schema = schemaErrors(write);
  if (schema.length === 0 && !errorsOf(write).some((error) => error.inCrd)) return [];
  const errors = [...errorsOf(write, await lookup.affectedMachines(write)), ...(await templateErrors(write, lookup))];
  if (errors.length === 0) return [];
  const named = new Set(errors.map(({ field }) => field));
  return [...errors, ...schema.filter(({ field }) => !named.has(field.replace(/\[\d+\]$/, '')))];
}

/** Turns a `kubectl scale` into the equivalent update of the whole object. */
async function scaleAsWrite({ resource, name, object }: AdmissionRequest, lookup: Lookup): Promise<Write | undefined> {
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
  object.kind === 'EtcdCluster' ? object.spec.clusterName : clusterNameOf(object);
