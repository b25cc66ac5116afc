/** Every label, annotation and object name that other programs may rely on. */

export const GROUP = 'quorate.cluster.x-k8s.io';
export const API_VERSION = `${GROUP}/v1alpha1`;
export const FINALIZER = `${GROUP}/teardown`;

/**
 * The value of the paused annotation when Quorate holds a control plane for etcd. Any other value is a person's pause.
 */
export const HOLD = 'waiting-for-etcd';

export const LABEL = {
  clusterName: 'cluster.x-k8s.io/cluster-name',
  controlPlane: 'cluster.x-k8s.io/control-plane',
  controlPlaneName: 'cluster.x-k8s.io/control-plane-name',
  etcdCluster: `${GROUP}/etcd-cluster`,
  /** On the Machines that etcdadm-controller made. */
  etcdadmCluster: 'cluster.x-k8s.io/etcd-cluster',
  retiring: `${GROUP}/retiring`,
  /** On a KubeadmControlPlane: the EtcdCluster that holds its data. */
  usesEtcd: `${GROUP}/uses-etcd`,
  record: `${GROUP}/record`,
  /** On an EtcdBackup that Quorate created by itself: what triggered it. */
  trigger: `${GROUP}/trigger`,
  managedBy: 'app.kubernetes.io/managed-by',
} as const;

export const ANNOTATION = {
  paused: 'cluster.x-k8s.io/paused',
  manualOrchestration: 'cluster.x-k8s.io/skip-pause-cp-managed-etcd',
  upgrading: 'etcdcluster.cluster.x-k8s.io/upgrading',
  upgradeComplete: 'controlplane.cluster.x-k8s.io/upgrade-complete',
  deleteMachine: 'cluster.x-k8s.io/delete-machine',
  remediateMachine: 'cluster.x-k8s.io/remediate-machine',
  skipRemediation: 'cluster.x-k8s.io/skip-remediation',
  skipDrain: 'machine.cluster.x-k8s.io/exclude-node-draining',
  skipVolumeDetach: 'machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach',
  certificatesExpiry: 'machine.cluster.x-k8s.io/certificates-expiry',
  skipKubeProxy: 'controlplane.cluster.x-k8s.io/skip-kube-proxy',
  skipCoreDns: 'controlplane.cluster.x-k8s.io/skip-coredns',
  clonedFromName: 'cluster.x-k8s.io/cloned-from-name',
  clonedFromGroupKind: 'cluster.x-k8s.io/cloned-from-groupkind',
  deleteForMove: 'clusterctl.cluster.x-k8s.io/delete-for-move',
  /** On an EtcdCluster: it has been bootstrapped, with this cluster ID. */
  etcdClusterId: `${GROUP}/etcd-cluster-id`,
  /** On an EtcdCluster: a person asks Quorate to get it ready for `clusterctl move`. */
  prepareMove: `${GROUP}/prepare-move`,
  /** On a ControlPlane or an EtcdCluster: it was moved or restored, and the rest of its objects may not be here yet. */
  arriving: `${GROUP}/arriving`,
  /** On an EtcdCluster: a copy of the restore in progress, in case the record is lost. */
  restore: `${GROUP}/restore`,
  /** On a Machine: it was made for the restore with this number. */
  madeForRestore: `${GROUP}/made-for-restore`,
  /** On the first Machine of a stacked restore, until it may start: the backup that it restores while the old ones serve. */
  restoreTrial: `${GROUP}/restore-trial`,
  /** On an EtcdRestore: why it was refused. It never starts after that. */
  refused: `${GROUP}/refused`,
  /** On a Cluster: a person lets the data of the EtcdBackup with this name run with other keys than it had. */
  ignoreBackupKeys: `${GROUP}/ignore-backup-keys`,
  /** On the objects that `quorate recover` has created for a cluster: the EtcdBackup that the cluster starts from. */
  recoveredFrom: `${GROUP}/recovered-from`,
  /** On an EtcdBackup: the upgrade that waits for it. */
  beforeUpgrade: `${GROUP}/before-upgrade`,
  /** On an EtcdBackup with `spec.replayTo`: the revision and the file that its time has come to stand for. */
  replayed: `${GROUP}/replayed`,
  /** On an etcd Machine: the short-lived certificate in its bootstrap data, whose key signs the machine's request. */
  bootCertificate: `${GROUP}/boot-certificate`,
  /** On an etcd Machine: the one public key that Quorate signs certificates for. */
  memberKey: `${GROUP}/member-key`,
  /** On an EtcdCluster: the fingerprint of a CA whose key was given to machines. */
  exposedCa: `${GROUP}/exposed-ca`,
  /** On a KubeadmControlPlane: the commands that the webhook keeps in its `preKubeadmCommands`, one on each line. */
  addedCommands: `${GROUP}/added-commands`,
  /** On a control-plane Machine: when the client certificate for etcd that it was given expires. */
  etcdClientExpiry: `${GROUP}/etcd-client-expiry`,
  /** On a ControlPlane: a person confirms that deleting it may destroy the API servers of a live Cluster. */
  confirmDeletion: `${GROUP}/confirm-deletion`,
  /** On a ControlPlane or an EtcdCluster: the machine settings of the last spec that produced a healthy machine. */
  workingSpec: `${GROUP}/working-spec`,
  /** On the same two: what `workingSpec` held before the last upgrade. */
  specBeforeUpgrade: `${GROUP}/spec-before-upgrade`,
  /** On the same two: the versions of an upgrade that a restore has undone, and that must not run again. */
  undoneUpgrade: `${GROUP}/undone-upgrade`,
  /** On a cluster's ControlPlane, or else its other object: the rollout with this hash waits for no window and no policy. */
  rollOutNow: `${GROUP}/roll-out-now`,
  /** On a RolloutPolicy: the clusters that have its places. */
  places: `${GROUP}/places`,
  /** On a Machine: another controller created it, and Quorate adopted it. */
  adopted: `${GROUP}/adopted`,
  /** On a Machine: the hash of the spec that it was built from. */
  revision: `${GROUP}/revision`,
  /** On a Machine that was named from a template: its number, which other names end in. */
  machineNumber: `${GROUP}/machine-number`,
  /** On a Machine: the `rollout.after` that had passed when it was made. */
  rolloutAfter: `${GROUP}/rollout-after`,
  /** On a Machine: it is the first machine, which bootstraps its cluster instead of joining one. */
  founder: `${GROUP}/founder`,
  /** On an EtcdCluster, until its etcd answers: the name of the first machine, in case the record is lost. */
  startingOn: `${GROUP}/starting-on`,
  /** On a Machine and the objects created for it: the UID of the record that held the claim to create them. */
  claimedIn: `${GROUP}/claimed-in`,
  /** On a Machine: the labels, annotations, taints and gates that came from the template, so that they can be removed. */
  templateKeys: `${GROUP}/template-keys`,
  /** On a control-plane Machine: the etcd endpoints that it was given, joined by commas. */
  etcdEndpoints: `${GROUP}/etcd-endpoints`,
  /** On a Machine: makes Cluster API keep it running until its etcd member has been removed. */
  memberHook: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/quorate-etcd-member',
  /** The same hook of a KubeadmControlPlane, which puts it on all its Machines. */
  kubeadmHook: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup',
} as const;

/** The value of `LABEL.managedBy` on the Secrets that Quorate made, and so may renew. */
export const MANAGER = 'quorate';

export const SECRET_TYPE = 'cluster.x-k8s.io/secret';

/** Each is stored as `<cluster>-<purpose>`. */
export const SECRET_PURPOSES = [
  'ca',
  'sa',
  'proxy',
  'kubeconfig',
  'managed-etcd',
  'etcd',
  'apiserver-etcd-client',
] as const;
export type SecretPurpose = (typeof SECRET_PURPOSES)[number];

export function secretName(cluster: string, purpose: SecretPurpose): string {
  return `${cluster}-${purpose}`;
}

/** The Secret from which control-plane machines get the forwarder's script, and their first list of members. */
export function forwarderSecretName(cluster: string): string {
  return `${cluster}-etcd-forwarder`;
}

export function recordName(cluster: string): string {
  return `${cluster}-quorate-record`;
}
