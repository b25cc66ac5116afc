import type { ChangeProgress } from '../../lib/api/change-progress.ts';
import type { Cluster, Machine } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import type { EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import type { EtcdRestore } from '../../lib/api/etcd-restore.ts';
import type { AnyControlPlane, KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL, type SecretPurpose } from '../../lib/api/names.ts';
import type { ClusterRecord } from '../../lib/api/record.ts';
import type { RolloutPolicy } from '../../lib/api/rollout-policy.ts';
import type { RotatedKey, RotationState } from '../../lib/api/rotation.ts';
import type { Message } from '../../lib/etcd/api.ts';
import {
  hasAnnotation,
  type AnyObject,
  type Condition,
  type KubeObject,
  type ObjectMeta,
} from '../../lib/kube/objects.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import type { Wait } from './decision.ts';
import type { Etcd } from './etcd.ts';
import type { Forwarders } from './forwarders.ts';
import type { KeyUsers } from './key-user-facts.ts';

/** The two objects that make up a cluster. Each has its own machines, its own pause and its own part of the record. */
export type Scope = 'etcd' | 'controlPlane';

/** What the trial machine of a stacked restore has reported. See `restore-trial.ts`. */
type TrialReport = { result: 'restored' } | { result: 'failed' | 'unreadable'; why: string };

/** An object whose machines Quorate creates and deletes. */
export type MachineOwner = EtcdCluster | ControlPlane;
export type Owner = MachineOwner | KubeadmControlPlane;
/** An object that gets Quorate's status and Events. */
export type Reporter = Owner | EtcdMaintenance;

/** One cluster as it was observed: all that a decision may depend on, as plain data. It holds no Secret's content. */
export interface World {
  key: ClusterKey;
  cluster?: Cluster;
  /** A KubeadmControlPlane is here only if it has opted in to an EtcdCluster, or if `maintenance` looks after it. */
  controlPlane?: AnyControlPlane;
  etcdCluster?: EtcdCluster;
  /** Further EtcdClusters that name this Cluster. Nothing is created for them. */
  extraEtcdClusters: EtcdCluster[];
  /** It is set only if `controlPlane` is a KubeadmControlPlane with stacked etcd. */
  maintenance?: EtcdMaintenance;
  /** The EtcdMaintenances that name this Cluster and have no effect. */
  unusedMaintenances: { maintenance: EtcdMaintenance; why: Wait }[];
  record: ClusterRecord;
  /** It is absent until the record has been stored. */
  recordMetadata?: ObjectMeta;
  recordProblem?: string;
  /** Each list has the oldest machine first. */
  machines: Record<Scope, MachineFacts[]>;
  /** The Machines of worker nodes, as `Kind/name`. During a deletion it also has the MachineDeployments and the like. */
  workerObjects: string[];
  /** The Kubernetes version of each worker node, by the name of its Machine. */
  workerVersions: Record<string, string | undefined>;
  /** After a move: the objects that the Machines refer to and that have not arrived yet, as `Kind name`. */
  missingParts?: string[];
  secrets: Partial<Record<SecretPurpose, SecretFacts>>;
  /** For each Secret whose name is taken by a Secret of another Cluster, the name of that Cluster. */
  takenSecrets: Partial<Record<SecretPurpose, string>>;
  /** Why the CA in `spec.adopt` can't be used. */
  adoptedCaProblem?: string;
  /** Why the Secrets in `spec.rotation` can't be used. */
  suppliedKeyProblems?: Partial<Record<RotatedKey, string>>;
  /** What depends on the cluster's keys, while a rotation waits for it, or why that can't be read. */
  keyUsers?: KeyUsers | { problem: string };
  templates: Partial<Record<Scope, MachineTemplate>>;
  workingSpecs: Partial<Record<Scope, WorkingSpec>>;
  /** The objects with the versions of an upgrade taken back. See `model/versions.ts`. */
  earlierSpecs: Partial<Record<Scope, WorkingSpec<Owner>>>;
  /**
   * The objects as they are stored. It is set only while `controlPlane` or `etcdCluster` has been given an earlier spec
   * to create machines from: see `features/rollout/effective-spec.ts`.
   */
  stored?: Pick<World, 'controlPlane' | 'etcdCluster'>;
  /** The pools whose machines are being replaced although their rollout is stopped, as to renew their certificates. */
  renewing?: Partial<Record<Scope, true>>;
  etcd: Etcd;
  workload: Workload;
  /** It is absent unless the stable endpoints are wanted, or a machine still uses them. */
  forwarders?: Forwarders;
  /** What etcd holds about the API servers' client certificate. It is read only while a machine awaits a renewal. */
  clientRenewal?: { isOffered: boolean; oldMessages: Message[] };
  /** This cluster's own backups, and those of other clusters that it is to be restored from. The oldest is first. */
  backups: EtcdBackup[];
  /** The names of backups that retention would remove, but that something else in the management cluster needs. */
  neededBackups?: string[];
  changeProgress?: ChangeProgress;
  /** The oldest is first. */
  restores: EtcdRestore[];
  trialReport?: TrialReport;
  /** All RolloutPolicies, sorted by name, or why they can't be read. They are read only while they could matter. */
  rolloutPolicies?: { all: RolloutPolicy[]; problem?: undefined } | { all?: undefined; problem: string };
}

/** What a Machine object says. */
export interface MachineFacts {
  name: string;
  uid: string;
  resourceVersion?: string;
  generation?: number;
  createdAt: number;
  /** Its controller is this cluster's ControlPlane or EtcdCluster. */
  ours: boolean;
  /** That object created it, but it has no controller, as after a restore of the management cluster. */
  orphaned?: boolean;
  /** It has a controller, whichever object that is. */
  controlled: boolean;
  /** Something else created it, and it may be adopted. `matches` says that the spec would have created the same. */
  adoption?: { matches: boolean; stacked?: boolean };
  paused: boolean;
  deleting: boolean;
  /** It is being deleted, and Cluster API now waits only for its pre-terminate hooks. */
  drained: boolean;
  /** It has Quorate's pre-terminate hook, which keeps it running until its etcd member has been removed. */
  hasHook: boolean;
  hasOtherHooks: boolean;
  /** It was created to start etcd or to run `kubeadm init`, where other machines join. */
  isFirst: boolean;
  retiring: boolean;
  /** A person wants it to be the first to go in a scale-down. */
  deleteFirst: boolean;
  /** A person or a MachineHealthCheck wants it replaced. */
  remediationRequested: boolean;
  /** It has a `Ready` condition, and that is not true. */
  reportedUnready: boolean;
  /** The same for its `Available` condition. */
  reportedUnavailable: boolean;
  /** What its `UpToDate` condition says, if it has one. */
  markedUpToDate?: boolean;
  /** The hash of the spec that it was created from. */
  revision?: string;
  rolloutAfter?: string;
  /** The number of the restore that it was created for. */
  madeForRestore?: number;
  /** When its API server's client certificate for external etcd expires, as far as that is known. */
  etcdClientExpiresAt?: number;
  /** When its boot certificate expires. It is set only until Quorate has accepted its request for another. */
  bootExpiresAt?: number;
  /** The etcd endpoints that its API server was given, if the Machine says which. */
  etcdEndpoints?: string[];
  version?: string;
  failureDomain?: string;
  /** Many providers set it once the host runs, before its bootstrap has succeeded. Unlike addresses, it survives a move. */
  providerId?: string;
  /** The preferred address is first. */
  addresses: string[];
  nodeName?: string;
  /** What its providers say about why it has not booted. */
  bootProblem?: string;
  /** Its providers report a failure. Otherwise the boot may only be slow. */
  bootFailed: boolean;
  /** Its provider says that its infrastructure is not ready. */
  infrastructureDown: boolean;
  conditions: Condition[];
  labels: Record<string, string>;
  annotations: Record<string, string>;
  deletion: NonNullable<Machine['spec']['deletion']>;
  readinessGates?: Machine['spec']['readinessGates'];
  taints?: Machine['spec']['taints'];
}

/** The Secrets that an EtcdCluster issues, and those that every ControlPlane does. */
export const ETCD_SECRETS: readonly SecretPurpose[] = ['managed-etcd', 'etcd', 'apiserver-etcd-client'];
export const CONTROL_PLANE_SECRETS: readonly SecretPurpose[] = ['ca', 'sa', 'proxy', 'kubeconfig'];

export interface SecretFacts {
  /** Why it can't be used. */
  problem?: string;
  /** Quorate issued it, and so may issue it again. */
  ours: boolean;
  /** It has no owner, as after a restore of the management cluster, and so would outlive its cluster. */
  orphaned?: boolean;
  /** A KubeadmControlPlane or an EtcdadmCluster owns it, so it would be deleted along with that object. */
  ownedByPreviousController?: boolean;
  /** It was issued by another CA than the one that is now in that CA's Secret. */
  fromAnotherCa?: boolean;
  /** It still works, but its CA has been signed again since it was issued, or the CA's rotation has moved on. */
  hasOldCa?: boolean;
  /** For a CA or the service-account key: the hash of its public key. */
  fingerprint?: string;
  /** For a key that has been rotated, or is being rotated. `fingerprint` is then that of the key that signs. */
  rotation?: RotationState;
  immutable?: boolean;
  /** For a kubeconfig with a service account's token: when that was issued. */
  tokenIssuedAt?: number;
  /** The UIDs of its owners. */
  owners: string[];
  issuedAt?: number;
  /** Half way through its certificate's life. */
  renewAt?: number;
  expiresAt?: number;
}

/** The infrastructure template for a new machine, or why no machine can be created. */
export type MachineTemplate =
  | { infrastructure: AnyObject; problem?: undefined }
  | { infrastructure?: undefined; problem: { reason: 'TemplateNotFound' | 'SecretNotFound'; message: string } };

/** An object with the last spec from which a machine came up, and the template that this spec names. */
export interface WorkingSpec<T extends Owner = MachineOwner> {
  owner: T;
  template: MachineTemplate;
}

export interface NodeFacts {
  name: string;
  createdAt?: number;
  providerId?: string;
  addresses: string[];
  /** Why its control-plane components don't count as healthy. */
  problem?: string;
  /** The components whose static Pods are not ready, such as `etcd`. It is absent if its kubelet has stopped reporting. */
  unreadyComponents?: string[];
  /** When the certificate that its API server serves expires. */
  expiresAt?: number;
}

export type Addon = 'kube-proxy' | 'coredns';

export interface ClusterInfo {
  resourceVersion?: string;
  kubeconfig: string;
  /** The fingerprints of its CAs. */
  keys: string[];
  /** It has an earlier certificate of the cluster's CA, which has been signed again since. */
  isSuperseded: boolean;
}

/** The fingerprints of the CAs that aggregated API servers are told to trust. */
export type AggregationCas = Record<'ca' | 'proxy', string[]>;

/** What the workload cluster's API says. */
export type Workload =
  | {
      reachable: true;
      /** The control-plane Nodes. */
      nodes: NodeFacts[];
      kubeadmConfig?: { resourceVersion: string; data: Record<string, string> };
      /** The names of those of kubeadm's ClusterRoleBindings that exist. */
      bindings: string[];
      /** The image of each add-on that is installed. */
      addons: Partial<Record<Addon, string>>;
      /** CoreDNS's configuration. It is read only while the spec asks for another tag. */
      corefile?: string;
      /** It is read only for a ControlPlane. */
      clusterInfo?: ClusterInfo;
      /** It is read only once one of the two CAs has been rotated. */
      aggregationCas?: AggregationCas;
      /** Quorate lacks the CA of stacked etcd, and the workload cluster has it in a Secret. */
      publishesEtcdCa: boolean;
    }
  | {
      reachable: false;
      problem: string;
      /** The API is known not to serve. Otherwise it may only be out of Quorate's reach. */
      down: boolean;
      /** The certificate at the control-plane endpoint has expired. */
      expired?: boolean;
      /** The machines that refuse connections to the API's port, or whose certificate has expired. Silent ones are not listed. */
      refusing: string[];
    };

export function ownerOf(world: World, scope: Scope): Owner | undefined {
  return scope === 'etcd' ? world.etcdCluster : world.controlPlane;
}

/** A KubeadmControlPlane with stacked etcd is to show no trace of Quorate, so its EtcdMaintenance reports in its place. */
export function reporterOf({ world, scope, owner }: { world: World; scope: Scope; owner: Owner }): Reporter {
  return (scope === 'controlPlane' && world.maintenance) || owner;
}

/** The control plane, if it is Quorate's own kind, whose machines Quorate manages. */
export function managedControlPlane({ controlPlane }: Pick<World, 'controlPlane'>): ControlPlane | undefined {
  return controlPlane?.kind === 'ControlPlane' ? controlPlane : undefined;
}

/** Cluster API labels a control plane once a Cluster names it. Until then, its own name is the best guess. */
export function clusterNameOf(controlPlane: KubeObject): string {
  return controlPlane.metadata.labels?.[LABEL.clusterName] ?? controlPlane.metadata.name;
}

/** The name in the Cluster's `spec.controlPlaneRef`, if that refers to this kind. */
export function controlPlaneNamedBy(
  cluster: Cluster | undefined,
  { apiVersion, kind }: Resource<AnyControlPlane> = CONTROL_PLANES,
): string | undefined {
  const reference = cluster?.spec?.controlPlaneRef;
  return reference?.kind === kind && apiVersion.startsWith(`${reference.apiGroup}/`) ? reference.name : undefined;
}

/** The object was moved or restored, and the other objects of its cluster may not all be here yet. */
export const isArriving = (owner: KubeObject | undefined): boolean => hasAnnotation(owner, ANNOTATION.arriving);
