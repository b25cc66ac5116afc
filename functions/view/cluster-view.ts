import type { CertificateStatus, RecoveryChoice, RestorableRange } from '../../lib/api/maintenance.ts';
import type { EtcdClusterSpec, EtcdClusterStatus, MemberStatus } from '../../lib/api/etcd-cluster.ts';
import type { RotationPhase, RotationStatus } from '../../lib/api/rotation.ts';
import type { Staleness } from '../status/staleness.ts';

/** What the CLI and the dashboard show of one cluster. It is plain data that survives JSON. Times are RFC 3339. */

/** Worst first. */
export const STATES = [
  'Down',
  'Stale',
  'Blocked',
  'Degraded',
  'Warning',
  'Paused',
  'Waiting',
  'Working',
  'Settled',
] as const;
export type State = (typeof STATES)[number];

export interface ClusterView {
  namespace: string;
  name: string;
  state: State;
  /** The index of its state in `STATES`, for sorting. */
  rank: number;
  /** Why it is in that state, in a sentence. Empty when it is settled. */
  summary: string;
  /** With the state `Warning`, the state that the cluster would be in without it, unless that is `Settled`. */
  also?: { state: State; summary: string };
  /** Set if status may no longer be true. The health of every member is then unknown. */
  stale?: Staleness;
  /** `managed`: an EtcdCluster. `unmanaged`: someone else's etcd. `stacked`: a member on each API server's machine. */
  mode: 'managed' | 'unmanaged' | 'stacked';
  /** How API servers are to find the members of an EtcdCluster. Older machines may still find them the other way. */
  endpointMode?: EtcdClusterSpec['endpointMode'];
  /** How Quorate reaches the members of an EtcdCluster. */
  access?: EtcdClusterStatus['access'];
  controlPlane?: OwnerView;
  etcd?: OwnerView;
  /** The EtcdMaintenance that looks after the stacked etcd of a KubeadmControlPlane. */
  maintenance?: MaintenanceView;
  apiServers: ApiServerView[];
  members: MemberView[];
  /** Machines of the EtcdCluster that are not in etcd's member list. */
  machinesWithoutMember: MachineView[];
  /** Absent while the members are unknown. */
  quorum?: QuorumView;
  lastBackup?: { name: string; takenAt: string };
  /** The times that a restore can go back to. The newest range is last. */
  restorable?: RestorableRange[];
  quotaBytes?: number;
  nextCertificate?: CertificateStatus;
  /** The one that expires first is first. */
  certificates: CertificateStatus[];
  /** Each key that is being rotated, or has been. */
  rotations: RotationView[];
  recovery?: { since: string; choices: RecoveryChoice[] };
  /** One for each object that is not settled. Those that need a person come first. */
  waits: WaitView[];
  warnings: WarningView[];
}

/** A ControlPlane, a KubeadmControlPlane or an EtcdCluster. */
export interface OwnerView {
  kind: string;
  name: string;
  uid?: string;
  /** The version and the number of machines that the spec asks for. */
  version: string;
  desired: number;
  /** Counts of its machines. */
  existing: number;
  ready: number;
  upToDate: number;
  available: boolean;
  /** Quorate can't tell whether it is available. */
  unreachable: boolean;
  /** It has served requests before, so it is an outage if it does not now. */
  started: boolean;
  rolloutPaused: boolean;
  deleting: boolean;
}

/** `available` and `unreachable` are about etcd. */
export type MaintenanceView = Pick<
  OwnerView,
  'kind' | 'name' | 'uid' | 'available' | 'unreachable' | 'started' | 'deleting'
>;

export interface MachineView {
  name: string;
  phase: 'Starting' | 'Ready' | 'Unready' | 'Unknown' | 'Deleting';
  zone?: string;
  outdated: boolean;
}

export interface ApiServerView extends MachineView {
  version?: string;
  /** The etcd endpoints that it was given. Absent with stacked etcd, and when they are unknown. */
  endpoints?: string[];
  /** The IDs of the members that it uses. Absent when they are unknown. */
  uses?: string[];
  /**
   * Set if it has stable endpoints, which its forwarder leads to the published members. Until it has acknowledged those,
   * it may use the retiring members too.
   */
  forwarder?: { acknowledged: boolean };
}

export interface MemberView extends Omit<MemberStatus, 'failureDomain' | 'retiring'> {
  /** The name of its Machine, or its endpoint if it has no Machine. */
  name: string;
  zone?: string;
  retiring: boolean;
  outdated: boolean;
}

export interface RotationView extends RotationStatus {
  title: string;
  /** The phases in the direction in which it is going. */
  phases: RotationPhase[];
}

export interface QuorumView {
  voters: number;
  healthy: number;
  /** How many more voters can fail without losing quorum. It is negative once quorum is lost. */
  tolerates: number;
}

export interface WaitView {
  kind: string;
  name: string;
  /** A wait's reason, `Reconciling`, `StepFailed`, or the name of a step that etcd is putting off. */
  reason: string;
  message: string;
  since?: string;
  /** Absent for the name of a step, and for a reason that this release doesn't know. */
  remedy?: string;
  /**
   * `person`: it lasts until someone acts. `pause`: someone asked for it. `turn`: it lasts until a maintenance window or a
   * RolloutPolicy lets it go on. `time`: it should end by itself.
   */
  needs: 'person' | 'pause' | 'turn' | 'time';
}

/** A condition that deserves attention, although nothing waits for it. */
export interface WarningView {
  kind: string;
  name: string;
  condition: string;
  reason: string;
  message: string;
  since?: string;
}
