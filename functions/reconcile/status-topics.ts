import type { Condition, KubeObject } from '../../lib/kube/objects.ts';
import { samePruned } from '../../lib/kube/prune.ts';
import type { Topic } from './topics.ts';

interface Status {
  conditions?: Condition[];
  certificates?: { name: string }[];
}

/** These fields and conditions follow from the spec, the record, the Machines and live health. */
const ABOUT_MACHINES = [
  ['observedGeneration', 'selector', 'version', 'versions', 'unhealthyMachines', 'nextCertificate'],
  ['replicas', 'readyReplicas', 'availableReplicas', 'upToDateReplicas'],
  ['clusterID', 'members', 'etcdMembers', 'quotaBytes'],
  ['Settled', 'MachinesReady', 'MachinesUpToDate', 'MachinesSpecUpToDate', 'EtcdMachinesUpToDate'],
  ['RollingOut', 'ScalingUp', 'ScalingDown', 'Available', 'EtcdClusterAvailable'],
].flat();

const TOPICS: Partial<Record<string, Topic[]>> = {
  ...Object.fromEntries(ABOUT_MACHINES.map((part) => [part, []])),
  initialization: ['kubeadm-config'],
  EtcdMembersManaged: ['keys'],
  rollout: ['policies'],
  certificates: ['keys', 'kubeconfig'],
  CertificatesAvailable: ['keys'],
};

/** What the changes to an object's status were computed from. `undefined` stands for every topic. */
export function topicsOfStatus(stored: KubeObject, written: KubeObject): (Topic | undefined)[] {
  const [before, after] = [partsOf(stored), partsOf(written)];
  return Object.keys({ ...before, ...after })
    .filter((part) => !samePruned({ value: after[part] }, { value: before[part] }))
    .flatMap((part) => TOPICS[part]);
}

/** The fields, and each condition by its type. Of the certificates, those of machines follow from the record. */
function partsOf({ status = {} }: KubeObject & { status?: Status }): Record<string, unknown> {
  const { conditions = [], certificates = [], ...fields } = status;
  const states = conditions.map(
    ({ type, status: holds, reason, message }) => [type, [holds, reason, message].join()] as const,
  );
  const ofSecrets = certificates.filter(({ name }) => name.startsWith('Secret '));
  return { ...fields, ...Object.fromEntries(states), certificates: ofSecrets };
}
