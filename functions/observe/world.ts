import type { Cluster, Machine } from '../../lib/api/cluster-api.ts';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import type { EtcdRestore } from '../../lib/api/etcd-restore.ts';
import type { SecretPurpose } from '../../lib/api/names.ts';
import type { ClusterRecord } from '../../lib/api/record.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { Alarm, MemberId } from '../../lib/etcd/api.ts';
import type { AnyObject, ObjectMeta } from '../../lib/kube/objects.ts';

/** The two halves of a cluster. Each has its own object, machines, pause and pending step. */
export type Scope = 'etcd' | 'controlPlane';

/** All that a decision may depend on, as plain data. It holds no Secret's content. */
export interface World {
  key: ClusterKey;
  cluster?: Cluster;
  /** Quorate's own, or a KubeadmControlPlane that has opted in, seen as one. */
  controlPlane?: ControlPlane;
  etcdCluster?: EtcdCluster;
  /** Further EtcdClusters that name this Cluster. Nothing is built for them. */
  surplusEtcdClusters: EtcdCluster[];
  record: ClusterRecord;
  /** Absent until the record has been stored. */
  recordMetadata?: ObjectMeta;
  recordProblem?: string;
  /** Oldest first. */
  machines: Record<Scope, MachineFacts[]>;
  /** Worker Machines, and while something is being deleted the groups that make them, as `Kind/name`. */
  workers: string[];
  /** While the cluster arrives: what the Machines refer to and has not arrived, as `Kind name`. */
  missingParts?: string[];
  secrets: Partial<Record<SecretPurpose, SecretFacts>>;
  /** For each Secret whose name another Cluster's Secret has, that Cluster. */
  takenSecrets: Partial<Record<SecretPurpose, string>>;
  /** Why the CA of an etcd that is to be adopted can't be used. */
  adoptionFault?: string;
  blueprints: Partial<Record<Scope, Blueprint>>;
  workingSpecs: Partial<Record<Scope, WorkingSpec>>;
  /** The objects as they are stored, while `controlPlane` or `etcdCluster` has another spec in the place of its own. Status
   * and writes to a spec go by these, and machines are built from the others. */
  stored?: Pick<World, 'controlPlane' | 'etcdCluster'>;
  /** Machines are replaced for their certificates, although a rollout is on hold. */
  renewing?: Partial<Record<Scope, true>>;
  membership: Membership;
  workload: Workload;
  /** This cluster's own, and those of others that it is to start from. Oldest first. */
  backups: EtcdBackup[];
  /** Of the backups that retention would remove, those that something else in the management cluster needs. */
  neededBackups?: string[];
  /** Oldest first. */
  restores: EtcdRestore[];
}

export interface MachineFacts {
  name: string;
  uid: string;
  resourceVersion?: string;
  createdAt: number;
  /** Whether this cluster's ControlPlane or EtcdCluster is its controller. */
  ours: boolean;
  /** That object made it, and it has no controller, as after a restore. */
  orphaned?: boolean;
  /** Some object is its controller. */
  controlled: boolean;
  /** Something else made it. `matches` says that the spec would have made the same. */
  candidate?: { matches: boolean; stacked?: boolean };
  paused: boolean;
  deleting: boolean;
  /** It is being deleted, and only its pre-terminate hooks stand between it and destruction. */
  drained: boolean;
  /** Quorate's pre-terminate hook is on it. */
  hooked: boolean;
  /** Someone else's is, too. */
  hookedByOthers: boolean;
  founder: boolean;
  retiring: boolean;
  /** A person wants it to go first in a scale-down. */
  preferredVictim: boolean;
  /** A person or a MachineHealthCheck wants it replaced. */
  condemned: boolean;
  /** Cluster API has given it a `Ready` condition, which is not true. */
  reportedUnready: boolean;
  /** What its `UpToDate` condition says, if it has one. */
  markedUpToDate?: boolean;
  revision?: string;
  rolloutAfter?: string;
  madeForRestore?: number;
  etcdClientExpiresAt?: number;
  /** Absent on a control-plane Machine that doesn't say which it uses. */
  etcdEndpoints?: string[];
  version?: string;
  failureDomain?: string;
  /** Set once it has booted, and by many providers before its bootstrap has succeeded. Unlike addresses, it survives a move. */
  providerId?: string;
  /** The one to prefer comes first. */
  addresses: string[];
  nodeName?: string;
  /** What its providers say about why it has not booted. */
  bootTrouble?: string;
  /** They call it a failure, where otherwise it may only be slow. */
  bootFailed: boolean;
  /** Its provider says that its infrastructure is not ready. */
  infrastructureDown: boolean;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  deletion: NonNullable<Machine['spec']['deletion']>;
}

export interface SecretFacts {
  /** Why it can't be used. */
  fault?: string;
  /** Quorate made it, and so may make it again. */
  ours: boolean;
  /** It has no owner, as after a restore, and so would outlive its cluster. */
  orphaned?: boolean;
  /** A KubeadmControlPlane or an EtcdadmCluster owns it, and would take it along when it is deleted. */
  bequeathed?: boolean;
  /** It was made from another CA than the one that is now in that CA's Secret. */
  foreign?: boolean;
  /** A kubeconfig that trusts an earlier certificate of the cluster's CA, which has been signed again since. */
  hasOldCa?: boolean;
  /** Their UIDs. */
  owners: string[];
  /** Half way through its certificate's life. */
  renewAt?: number;
  expiresAt?: number;
}

/** What a new machine would be made from, or why none can be. */
export type Blueprint =
  | { template: AnyObject; problem?: undefined }
  | { template?: undefined; problem: { reason: 'TemplateNotFound' | 'SecretNotFound'; message: string } };

/** An object with the last spec from which a machine came up, and what that is made from. */
export interface WorkingSpec {
  owner: ControlPlane | EtcdCluster;
  blueprint: Blueprint;
}

/** Straight to a client URL, or to a Pod in the workload's `kube-system` through its API server. */
export type Route = { url: string } | { pod: string };

export interface Member {
  id: MemberId;
  name: string;
  peerUrls: string[];
  endpoint: string;
  /** The way by which it answered. */
  route?: Route;
  learner: boolean;
  leader: boolean;
  /** It answered, as this member of this cluster; a voter also proved that it is part of a quorum. */
  healthy: boolean;
  /** Entries that had been committed before this member was asked, and that it has not applied. Absent if it follows no leader. */
  lag?: number;
  version?: string;
  /** What it holds, if it answered, with a quorum or without. */
  data?: { revision: number; sizeBytes: number; usedBytes: number };
  /** The end of the certificate that it served. */
  expiresAt?: number;
  /** It is not healthy, but still answers Quorate. */
  expired?: boolean;
  /** Quorate can't reach it, but a member that is part of the quorum is connected to it. */
  seenByPeers?: boolean;
  /** It answers clients, and has lost the leader that the others follow. */
  isolated?: boolean;
}

/** What went wrong when a member was asked. `survey.ts` has the words for each. */
export type Failure =
  | 'refused'
  | 'silent'
  | 'tunnel'
  | 'untrusted'
  | 'handshake'
  | 'denied'
  | 'hangs'
  | 'leaderless'
  | 'slow'
  | 'expired'
  | 'foreign';

export interface Membership {
  /** The cluster that answered. */
  clusterId?: string;
  /** A quorum vouched for the list. Without one it may be out of date, or empty. */
  quorate: boolean;
  members: Member[];
  alarms: Alarm[];
  /** By the client URL or the Pod that was asked. */
  failures?: Record<string, Failure>;
  /** The same in words. */
  trouble?: string;
}

export interface NodeFacts {
  name: string;
  providerId?: string;
  addresses: string[];
  /** Why its control-plane components don't count as healthy. */
  trouble?: string;
  /** The end of the certificate that its API server serves. */
  expiresAt?: number;
}

export type Addon = 'kube-proxy' | 'coredns';

export type Workload =
  | {
      reachable: true;
      nodes: NodeFacts[];
      kubeadmConfig?: { resourceVersion: string; data: Record<string, string> };
      /** Those of kubeadm's ClusterRoleBindings that exist. */
      bindings: string[];
      /** The image of each add-on that is installed. */
      addons: Partial<Record<Addon, string>>;
      /** What `cluster-info` should hold, if it has an earlier certificate of the cluster's CA. */
      clusterInfoUpdate?: { resourceVersion?: string; kubeconfig: string };
      /** Quorate lacks the CA of stacked etcd, and the workload has it. */
      publishesEtcdAuthority: boolean;
    }
  | {
      reachable: false;
      trouble: string;
      /** The API is known not to serve. Otherwise it may only be out of Quorate's reach. */
      down: boolean;
      /** The endpoint's certificate has expired. */
      expired?: boolean;
      /** The machines whose own address refuses the API's port, or whose certificate has expired. Silence is evidence against none. */
      refusing: string[];
    };

export function ownerOf(world: World, scope: Scope): ControlPlane | EtcdCluster | undefined {
  return scope === 'etcd' ? world.etcdCluster : world.controlPlane;
}
