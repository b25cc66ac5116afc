import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { machineNumber } from '../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { ClusterRecord } from '../../lib/api/record.ts';

/**
 * A frozen worker may still send the Machine that was to start etcd. So a record that is rebuilt begins with a claim to
 * give that machine up, which is settled before another is made or a CA is issued.
 */
export function withUnfinishedFounder(record: ClusterRecord, etcdCluster: EtcdCluster | undefined): ClusterRecord {
  const machine = etcdCluster?.metadata.annotations?.[ANNOTATION.startingOn];
  if (!etcdCluster || !machine || machineNumber(machine) === 0) return record;
  const step = { step: 'abandon-machine', machine, template: etcdCluster.spec.machineTemplate.spec.infrastructureRef };
  return { ...record, nextMachine: machineNumber(machine) + 1, etcd: { ...record.etcd, pending: { step, at: 0 } } };
}
