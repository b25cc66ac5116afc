import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { releaseIn } from '../../../lib/api/versions.ts';
import { ETCD_OWNED_FLAGS } from '../../../lib/api/owned-flags.ts';
import { existing } from '../review/moved-objects.ts';
import { backupErrors } from './backup.ts';
import { sourceErrors } from './bootstrap.ts';
import {
  flagErrors,
  machineMetadataErrors,
  nameErrors,
  newErrors,
  replicaErrors,
  type ValidationError,
} from '../review/validation-error.ts';
import { hasPublished } from '../mutation/etcd-cluster.ts';
import { memberTlsErrors } from './tls-flags.ts';
import {
  asSpecified,
  onMembers,
  unsupportedErrors,
  versionChangeFaults,
  versionFormatErrors,
  type Running,
} from '../versions.ts';

export function validateEtcdCluster(written: EtcdCluster, stored: EtcdCluster | undefined): ValidationError[] {
  const errors = newErrors(errorsOf, written, existing(written, stored));
  if (!stored) return errors;
  const change = { from: stored.spec.version, to: written.spec.version };
  return [
    ...errors,
    ...clusterNameErrors(written, stored),
    ...lateAdoptionErrors(written, stored),
    ...versionChangeFaults('etcd', 'spec.version', change, running(stored)),
  ];
}

function errorsOf(etcd: EtcdCluster): ValidationError[] {
  const { spec } = etcd;
  return [
    ...nameErrors(etcd),
    ...replicaErrors(spec.replicas ?? 1, true),
    ...versionFormatErrors(spec.version, '3.6.5'),
    ...unsupportedErrors('etcd', 'spec.version', spec.version),
    ...imageTagErrors(spec.version),
    ...flagErrors('spec.extraArgs', spec.extraArgs, ETCD_OWNED_FLAGS, (flag) =>
      flag === 'data-dir'
        ? 'is a flag that Quorate sets. Use spec.dataDir instead.'
        : "is a flag that Quorate controls, to keep a member's identity, cluster and TLS intact. Remove it.",
    ),
    ...memberTlsErrors(spec),
    ...backupErrors('spec.backup', spec.backup),
    ...sourceErrors('spec.bootstrap', spec.bootstrap),
    ...machineMetadataErrors(spec.machineTemplate.metadata),
  ];
}

/** A machine runs only an etcd whose `--version` prints exactly this. A suffix that starts with a digit numbers an image. */
function imageTagErrors(version: string): ValidationError[] {
  if (!/^v?[\d.]+-\d/.test(version)) return [];
  const advice = `is the tag of an image, and no etcd reports it as its version. Use ${releaseIn(version)}.`;
  return [{ field: 'spec.version', value: version, advice }];
}

function clusterNameErrors({ spec }: EtcdCluster, { spec: { clusterName } }: EtcdCluster): ValidationError[] {
  if (spec.clusterName === clusterName) return [];
  const advice = `can't replace "${clusterName}". Undo the change, and create another EtcdCluster.`;
  return [{ field: 'spec.clusterName', value: spec.clusterName, advice, inCrd: true }];
}

function lateAdoptionErrors({ spec }: EtcdCluster, stored: EtcdCluster): ValidationError[] {
  if (!spec.adopt || stored.spec.adopt || !hasPublished(stored)) return [];
  const advice =
    "can't be added to an EtcdCluster that has an etcd of its own. Delete it, and create one with this field.";
  return [{ field: 'spec.adopt', value: undefined, advice }];
}

function running(stored: EtcdCluster): Running[] {
  const reported = onMembers(stored.status?.members);
  return reported.length === 0 && hasPublished(stored) ? asSpecified(stored.spec.version) : reported;
}
