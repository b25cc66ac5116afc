import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { releaseIn } from '../../lib/api/versions.ts';
import { ETCD_OWNED_FLAGS } from '../../lib/bootstrap/etcd-flags.ts';
import { existing } from './arrival.ts';
import { backupFaults } from './backup-faults.ts';
import { sourceFaults } from './bootstrap-faults.ts';
import { flagFaults, machineMetadataFaults, nameFaults, newFaults, replicaFaults, type Fault } from './faults.ts';
import { hasPublished } from './mutate-etcd-cluster.ts';
import { memberTlsFaults } from './tls-flags.ts';
import {
  asSpecified,
  onMembers,
  unsupportedFaults,
  versionChangeFaults,
  versionFormatFaults,
  type Running,
} from './versions.ts';

export function validateEtcdCluster(written: EtcdCluster, stored: EtcdCluster | undefined): Fault[] {
  const faults = newFaults(faultsOf, written, existing(written, stored));
  if (!stored) return faults;
  const change = { from: stored.spec.version, to: written.spec.version };
  return [
    ...faults,
    ...clusterNameFaults(written, stored),
    ...lateAdoptionFaults(written, stored),
    ...versionChangeFaults('etcd', 'spec.version', change, running(stored)),
  ];
}

function faultsOf(etcd: EtcdCluster): Fault[] {
  const { spec } = etcd;
  return [
    ...nameFaults(etcd),
    ...replicaFaults(spec.replicas ?? 1, true),
    ...versionFormatFaults(spec.version, '3.6.5'),
    ...unsupportedFaults('etcd', 'spec.version', spec.version),
    ...imageTagFaults(spec.version),
    ...flagFaults('spec.extraArgs', spec.extraArgs, ETCD_OWNED_FLAGS, (flag) =>
      flag === 'data-dir'
        ? 'is a flag that Quorate sets. Use spec.dataDir instead.'
        : "is a flag that Quorate controls, to keep a member's identity, cluster and TLS intact. Remove it.",
    ),
    ...memberTlsFaults(spec),
    ...backupFaults('spec.backup', spec.backup),
    ...sourceFaults('spec.bootstrap', spec.bootstrap),
    ...machineMetadataFaults(spec.machineTemplate.metadata),
  ];
}

/** A machine runs only an etcd whose `--version` prints exactly this. A suffix that starts with a digit numbers an image. */
function imageTagFaults(version: string): Fault[] {
  if (!/^v?[\d.]+-\d/.test(version)) return [];
  const advice = `is the tag of an image, and no etcd reports it as its version. Use ${releaseIn(version)}.`;
  return [{ field: 'spec.version', value: version, advice }];
}

function clusterNameFaults({ spec }: EtcdCluster, { spec: { clusterName } }: EtcdCluster): Fault[] {
  if (spec.clusterName === clusterName) return [];
  const advice = `can't replace "${clusterName}". Undo the change, and create another EtcdCluster.`;
  return [{ field: 'spec.clusterName', value: spec.clusterName, advice, inCrd: true }];
}

function lateAdoptionFaults({ spec }: EtcdCluster, stored: EtcdCluster): Fault[] {
  if (!spec.adopt || stored.spec.adopt || !hasPublished(stored)) return [];
  const advice =
    "can't be added to an EtcdCluster that has an etcd of its own. Delete it, and create one with this field.";
  return [{ field: 'spec.adopt', value: undefined, advice }];
}

function running(stored: EtcdCluster): Running[] {
  const reported = onMembers(stored.status?.members);
  return reported.length === 0 && hasPublished(stored) ? asSpecified(stored.spec.version) : reported;
}
