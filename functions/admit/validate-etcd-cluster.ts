import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ETCD_OWNED_FLAGS } from '../../lib/cloud-config/etcd-flags.ts';
import { machineMetadataFaults, nameFaults, newFaults, type Fault } from './faults.ts';

export function validateEtcdCluster(written: EtcdCluster, stored: EtcdCluster | undefined): Fault[] {
  return newFaults(faultsOf, written, stored);
}

function faultsOf(etcd: EtcdCluster): Fault[] {
  return [...nameFaults(etcd), ...flagFaults(etcd), ...machineMetadataFaults(etcd.spec.machineTemplate.metadata)];
}

function flagFaults({ spec }: EtcdCluster): Fault[] {
  return (spec.extraArgs ?? [])
    .filter(({ name }) => ETCD_OWNED_FLAGS.includes(name.replace(/^-+|=.*$/gs, '')))
    .map(({ name }) => ({
      field: 'spec.extraArgs',
      value: name,
      advice:
        name === 'data-dir'
          ? 'is a flag that Quorate sets. Use spec.dataDir instead.'
          : "is a flag that Quorate controls, to keep a member's identity, cluster and TLS intact. Remove it.",
    }));
}
