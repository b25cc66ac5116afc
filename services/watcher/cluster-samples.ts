import { X509Certificate } from 'node:crypto';
import { clusterNameOf } from '../../functions/model/world.ts';
import { quorumOf } from '../../functions/view/quorum.ts';
import type { Machine } from '../../lib/api/cluster-api.ts';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster, MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { isMaintenance, type EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { API_VERSION, LABEL, SECRET_PURPOSES, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { findCondition, isDeleting, secretText, type Secret } from '../../lib/kube/objects.ts';

/** Turns a watched object into samples of the gauges that describe its cluster. */

const OWNER = ['kind', 'name'];

/** Each also has the labels `namespace` and `cluster`. */
export const CLUSTER_GAUGES = {
  quorate_settled: { help: '1 if the object matches its spec.', labels: [...OWNER, 'reason'] },
  quorate_settled_transition_timestamp_seconds: { help: 'When Settled or its reason last changed.', labels: OWNER },
  quorate_available: { help: '1 if it serves requests. Absent until it first has.', labels: OWNER },
  quorate_paused: { help: '1 if a person has paused it.', labels: OWNER },
  quorate_rollout_waiting: {
    help: "1 if its cluster's rollout waits for a maintenance window or a RolloutPolicy. Otherwise absent.",
    labels: [...OWNER, 'reason'],
  },
  quorate_machines: { help: 'Its machines.', labels: [...OWNER, 'state'] },
  quorate_etcd_members: { help: "Members in etcd's own list.", labels: [...OWNER, 'role', 'healthy'] },
  quorate_etcd_quorum_margin: { help: 'How many more voters can fail. Below 0, quorum is lost.', labels: OWNER },
  quorate_etcd_database_bytes: { help: "The size of a member's database.", labels: [...OWNER, 'member'] },
  quorate_etcd_quota_bytes: { help: 'The size at which etcd stops taking writes.', labels: OWNER },
  quorate_space_available: { help: '1 if etcd is well below its quota.', labels: [...OWNER, 'reason'] },
  quorate_backups_healthy: { help: '1 unless backups fail or are overdue.', labels: [...OWNER, 'reason'] },
  quorate_last_backup_timestamp_seconds: { help: 'When the newest verified backup was taken.', labels: OWNER },
  quorate_changes_backed_up: {
    help: "1 if etcd's changes can be restored up to the last minute.",
    labels: [...OWNER, 'reason'],
  },
  quorate_restorable_until_timestamp_seconds: {
    help: 'The last time that can be restored. Absent while the log of changes keeps up.',
    labels: OWNER,
  },
  quorate_recovery_choices: { help: 'Sources to restore from. Absent unless an outage has lasted.', labels: OWNER },
  quorate_certificates_valid: {
    help: '1 unless a certificate is near its end, or its renewal is stuck.',
    labels: [...OWNER, 'reason'],
  },
  quorate_ca_key_protected: {
    help: "1 unless machines were given the key of etcd's CA.",
    labels: [...OWNER, 'reason'],
  },
  quorate_next_certificate_expiry_timestamp_seconds: { help: 'When its next certificate expires.', labels: OWNER },
  quorate_certificate_expiry_timestamp_seconds: { help: "When a Secret's certificate expires.", labels: ['secret'] },
  quorate_machine_certificate_expiry_timestamp_seconds: {
    help: "When the certificates of a KubeadmControlPlane's machine expire.",
    labels: ['machine'],
  },
};

export type GaugeSample = [gauge: keyof typeof CLUSTER_GAUGES, labels: Record<string, string>, value: number];

export interface ClusterSamples {
  cluster: string;
  samples: GaugeSample[];
}

export function sampleControlPlane(object: ControlPlane): ClusterSamples {
  const { initialization, etcdMembers } = object.status ?? {};
  const samples = sampleOwner(object, initialization?.controlPlaneInitialized === true, etcdMembers);
  return { cluster: clusterNameOf(object), samples };
}

export function sampleEtcdCluster(object: EtcdCluster): ClusterSamples {
  const { endpoints = [], members } = object.status ?? {};
  return { cluster: object.spec.clusterName, samples: sampleOwner(object, endpoints.length > 0, members) };
}

export function sampleMaintenance(object: EtcdMaintenance): ClusterSamples {
  const { clusterID, members } = object.status ?? {};
  return { cluster: object.spec.clusterName, samples: sampleOwner(object, clusterID !== undefined, members) };
}

type Sampled = ControlPlane | EtcdCluster | EtcdMaintenance;

function sampleOwner(object: Sampled, started: boolean, members: MemberStatus[] = []): GaugeSample[] {
  const { kind, metadata } = object;
  const isTrue = (type: string): number => Number(findCondition(object, type)?.status === 'True');
  // A cluster is not expected to serve while it is being created or deleted, so it must not fire an alert then.
  const inService: GaugeSample[] = [['quorate_available', {}, isTrue('Available')], ...sampleQuorumMargin(members)];
  const samples: GaugeSample[] = [
    ...sampleSettled(object),
    ['quorate_paused', {}, isTrue('Paused')],
    ...sampleRollout(object),
    ...sampleMachineCounts(object),
    ...sampleMembers(members),
    ...(isDeleting(object) ? [] : [...sampleHealthConditions(object), ...sampleStatusFigures(object, members)]),
    ...(started && !isDeleting(object) ? inService : []),
  ];
  return samples.map(([gauge, labels, value]) => [gauge, { kind, name: metadata.name, ...labels }, value]);
}

function sampleRollout(object: Sampled): GaugeSample[] {
  const reason = isMaintenance(object) ? undefined : object.status?.rollout?.phase;
  return reason?.startsWith('Waiting') ? [['quorate_rollout_waiting', { reason }, 1]] : [];
}

/** An EtcdMaintenance has only the counts that show whether its control plane's rollout makes progress. */
function sampleMachineCounts(object: Sampled): GaugeSample[] {
  const counts = {
    existing: object.status?.replicas,
    up_to_date: object.status?.upToDateReplicas,
    ...(!isMaintenance(object) && { desired: object.spec.replicas, ready: object.status?.readyReplicas }),
  };
  return Object.entries(counts).map(([state, count]) => ['quorate_machines', { state }, count ?? 0]);
}

const seconds = (time: string): number => Date.parse(time) / 1000;

function sampleSettled(object: Sampled): GaugeSample[] {
  const settled = findCondition(object, 'Settled');
  // With no worker running, an old Settled=True would outlast any change to the spec.
  if (!settled || settled.observedGeneration !== object.metadata.generation)
    return [['quorate_settled', { reason: 'NotObserved' }, 0]];
  return [
    ['quorate_settled', { reason: settled.reason }, Number(settled.status === 'True')],
    ['quorate_settled_transition_timestamp_seconds', {}, seconds(settled.lastTransitionTime)],
  ];
}

const HEALTH_CONDITIONS = [
  ['quorate_backups_healthy', 'BackupsHealthy'],
  ['quorate_changes_backed_up', 'ChangesBackedUp'],
  ['quorate_space_available', 'SpaceAvailable'],
  ['quorate_certificates_valid', 'CertificatesValid'],
  ['quorate_ca_key_protected', 'CAKeyProtected'],
] as const;

function sampleHealthConditions(object: Sampled): GaugeSample[] {
  return HEALTH_CONDITIONS.flatMap(([gauge, type]): GaugeSample[] => {
    const condition = findCondition(object, type);
    return condition ? [[gauge, { reason: condition.reason }, Number(condition.status === 'True')]] : [];
  });
}

/** A field that status lacks gets no sample, because a zero would look like a backup from 1970, or an empty database. */
function sampleStatusFigures({ status = {} }: Sampled, members: MemberStatus[]): GaugeSample[] {
  const { lastBackup, quotaBytes } = status;
  const until = status.restorable?.at(-1)?.until;
  const nextCertificate = 'nextCertificate' in status ? status.nextCertificate : undefined;
  const recovery = 'recovery' in status ? status.recovery : undefined;
  const sample = (gauge: GaugeSample[0], value: number | undefined, labels: GaugeSample[1] = {}): GaugeSample[] =>
    value === undefined ? [] : [[gauge, labels, value]];
  return [
    ...members.flatMap(({ id, sizeBytes }) => sample('quorate_etcd_database_bytes', sizeBytes, { member: id })),
    ...sample('quorate_etcd_quota_bytes', quotaBytes),
    ...sample('quorate_restorable_until_timestamp_seconds', until === undefined ? until : seconds(until)),
    ...sample('quorate_last_backup_timestamp_seconds', lastBackup && seconds(lastBackup.takenAt)),
    ...sample(
      'quorate_next_certificate_expiry_timestamp_seconds',
      nextCertificate && seconds(nextCertificate.expiresAt),
    ),
    ...sample('quorate_recovery_choices', recovery && (recovery.choices?.length ?? 0)),
  ];
}

const roleOf = ({ role }: MemberStatus): string => (role === 'Learner' ? 'learner' : 'voter');

function sampleMembers(members: MemberStatus[]): GaugeSample[] {
  if (members.length === 0) return [];
  return ['voter', 'learner'].flatMap((role) =>
    [true, false].map((healthy): GaugeSample => {
      const { length } = members.filter((member) => roleOf(member) === role && member.healthy === healthy);
      return ['quorate_etcd_members', { role, healthy: String(healthy) }, length];
    }),
  );
}

function sampleQuorumMargin(members: MemberStatus[]): GaugeSample[] {
  const quorum = quorumOf(members);
  return quorum ? [['quorate_etcd_quorum_margin', {}, quorum.tolerates]] : [];
}

/** Quorate doesn't read the certificates of a KubeadmControlPlane's machines. Their expiry is in the Machine's status. */
export function sampleMachine({ metadata: { name, ownerReferences }, spec, status = {} }: Machine): ClusterSamples {
  // A ControlPlane reports on its own Machines, and knows when they are due.
  const isOurs = ownerReferences?.some(({ apiVersion }) => apiVersion === API_VERSION);
  const expiry = !isOurs && 'certificatesExpiryDate' in status ? seconds(String(status.certificatesExpiryDate)) : NaN;
  return {
    cluster: spec.clusterName,
    samples: expiry ? [['quorate_machine_certificate_expiry_timestamp_seconds', { machine: name }, expiry]] : [],
  };
}

export function sampleSecret(secret: Secret): ClusterSamples {
  const { name, labels } = secret.metadata;
  const cluster = labels?.[LABEL.clusterName] ?? '';
  const purpose = SECRET_PURPOSES.find((candidate) => secretName(cluster, candidate) === name);
  const expiry = purpose && expiryOf(secret, purpose);
  return {
    cluster,
    samples: expiry ? [['quorate_certificate_expiry_timestamp_seconds', { secret: name }, expiry]] : [],
  };
}

function expiryOf(secret: Secret, purpose: SecretPurpose): number | undefined {
  try {
    const cert = purpose === 'kubeconfig' ? clientCertificate(secret) : (secretText(secret, 'tls.crt') ?? '');
    return new X509Certificate(cert).validToDate.getTime() / 1000;
  } catch {
    // A signing key or a token has no expiry, and the cluster's Settled condition reports a Secret that is broken.
    return undefined;
  }
}

function clientCertificate(secret: Secret): Buffer {
  const user = parseKubeConfig(secretText(secret, 'value') ?? '').getCurrentUser();
  return Buffer.from(user?.certData ?? '', 'base64');
}
