import type { EtcdMode } from '../../lib/api/control-plane.ts';
import { etcdModeOf } from '../../lib/api/kubeadm-control-plane.ts';
import type { BackupPolicy, Defragmentation } from '../../lib/api/maintenance.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { Alarm, MemberCertificate, MemberId, Message } from '../../lib/etcd/api.ts';
import { managedControlPlane, type MachineFacts, type Reporter, type Scope, type World } from './world.ts';

/** A cluster's etcd, wherever it runs. Backups, defragmentation, alarms and health are written once, against this. */
export interface Etcd extends EtcdLayout, Membership {}

/** What the specs say about etcd. `etcdLayout` is the one place that knows where each kind of object keeps these. */
export interface EtcdLayout {
  /** How the API servers get their etcd. An EtcdCluster without a control plane counts as `managed`. */
  mode: EtcdMode;
  /** The pools whose machines run members. There is none if the etcd is someone else's. */
  pools: { scope: Scope; kind: 'dedicated' | 'stacked' }[];
  /** The object that reports on etcd, and in whose part of the record etcd's facts are. */
  scope: Scope;
  /** The Secret that holds the certificate and the key of etcd's CA. */
  caSecret: 'managed-etcd' | 'etcd';
  /** How Quorate reaches the members. An EtcdCluster has no setting for it: this is the way by which they last answered. */
  access: Access;
  backup?: BackupPolicy;
  /** The name of the EtcdBackup that a new etcd starts from. */
  initialBackup?: string;
  defragmentation?: Defragmentation;
  quotaBytes: number;
}

export type Access = 'Direct' | 'PortForward';

/** What the members said when they were asked. */
export interface Membership {
  /** The ID of the etcd cluster that answered. */
  clusterId?: string;
  /** A member proved that it is part of a quorum. Otherwise the list of members may be out of date, or empty. */
  hasQuorum: boolean;
  members: Member[];
  alarms: Alarm[];
  /** What went wrong, by the client URL or the Pod that was asked. */
  failures?: Record<string, ProbeFailure>;
  /** The failures in words. */
  problem?: string;
  /** The members' requests and certificates in etcd. They are read only when some can be expected, and now and then. */
  messages?: CheckedMessage[];
  messagesUnreadable?: true;
}

/** A message in etcd. It has `request` or `certificate` only if its signature is the right one. */
export interface CheckedMessage {
  message: Message;
  /** `expiresAt` is that of the boot certificate whose key signed it. */
  request?: { publicKey: string; expiresAt: number };
  certificate?: MemberCertificate;
}

/**
 * A member is reached at its client URL, directly or through the forwarder of a control-plane machine. Or a port-forward
 * to a Pod in the workload cluster's `kube-system` reaches whichever member answers there, by default at etcd's port.
 */
export type Route = { url: string; via?: Forwarding } | { pod: string; port?: number };

/** A port of the machine on whose network this Pod runs. */
export interface Forwarding {
  pod: string;
  port: number;
}

export interface Member {
  id: MemberId;
  name: string;
  peerUrls: string[];
  endpoint: string;
  /** The route by which it answered. */
  route?: Route;
  learner: boolean;
  leader: boolean;
  /** It answered, as this member of this cluster. A voter also proved that it is part of a quorum. */
  healthy: boolean;
  /** How many committed entries it has not applied. It is absent if the member follows no leader. */
  lag?: number;
  version?: string;
  /** It is present if the member answered, with a quorum or without. */
  data?: { revision: number; sizeBytes: number; usedBytes: number };
  /** When the certificate that it served expires. */
  expiresAt?: number;
  /** That certificate. It is never a boot certificate. */
  certificate?: MemberCertificate;
  /** It is a first member that still serves its boot certificate, so it does not count as healthy. */
  booting?: boolean;
  /** Its certificate has expired. It is not healthy, but it still answers Quorate. */
  expired?: boolean;
  /** Quorate can't reach it, but a member that is part of the quorum is connected to it. */
  seenByPeers?: boolean;
  /** It did not answer, and that is no evidence against it: its peers see it, or could not be asked either. */
  unknown?: boolean;
  /** It answers clients, but has lost the leader that the others follow. */
  isolated?: boolean;
}

/** `observe/probe-members.ts` says in words what each of these means. */
export type ProbeFailure =
  | 'refused'
  | 'silent'
  | 'tunnel'
  | 'unreached'
  | 'untrusted'
  | 'handshake'
  | 'denied'
  | 'hangs'
  | 'leaderless'
  | 'slow'
  | 'booting'
  | 'expired'
  | 'foreign';

const DEFAULT_QUOTA_BYTES = 2 * 1024 ** 3;

export function etcdLayout({
  controlPlane,
  etcdCluster,
  maintenance,
}: Pick<World, 'controlPlane' | 'etcdCluster' | 'maintenance'>): EtcdLayout {
  const mode = controlPlane ? etcdModeOf(controlPlane) : 'managed';
  if (mode === 'stacked') {
    const stackedEtcd = maintenance?.spec ?? managedControlPlane({ controlPlane })?.spec.stackedEtcd;
    const { kubeadmConfigSpec } = controlPlane?.spec ?? {};
    return {
      mode,
      pools: [{ scope: 'controlPlane', kind: 'stacked' }],
      scope: 'controlPlane',
      caSecret: 'etcd',
      access: stackedEtcd?.access ?? 'PortForward',
      backup: stackedEtcd?.backup,
      initialBackup: stackedEtcd?.initialBackup,
      defragmentation: stackedEtcd?.defragmentation,
      quotaBytes: quotaIn(kubeadmConfigSpec?.clusterConfiguration?.etcd?.local?.extraArgs),
    };
  }
  return {
    mode,
    pools: etcdCluster ? [{ scope: 'etcd', kind: 'dedicated' }] : [],
    scope: etcdCluster ? 'etcd' : 'controlPlane',
    caSecret: 'managed-etcd',
    access: 'Direct',
    backup: etcdCluster?.spec.backup,
    initialBackup: etcdCluster?.spec.initialBackup,
    defragmentation: etcdCluster?.spec.defragmentation,
    quotaBytes: quotaIn(etcdCluster?.spec.extraArgs),
  };
}

function quotaIn(flags: { name: string; value?: string }[] = []): number {
  const given = Number(flags.findLast(({ name }) => name === 'quota-backend-bytes')?.value);
  return Number.isSafeInteger(given) && given > 0 ? given : DEFAULT_QUOTA_BYTES;
}

/** Whether the machines of this pool run etcd's members. */
export const runsMembers = ({ world, scope }: { world: World; scope: Scope }): boolean =>
  world.etcd.pools.some((pool) => pool.scope === scope);

/** Whether the EtcdCluster's members have last answered through the API, so that Quorate depends on the forwarders. */
export const isReachedThroughApi = ({ etcd }: { etcd: EtcdLayout }): boolean =>
  etcd.scope === 'etcd' && etcd.access === 'PortForward';

/** The way by which the EtcdCluster's members have last answered. Status stands in for a record that was lost. */
export function lastAccess({ record, etcdCluster }: Pick<World, 'record' | 'etcdCluster'>): Access {
  const { access, endpoints } = record.etcd;
  return access ?? (endpoints.length === 0 ? etcdCluster?.status?.access : undefined) ?? 'Direct';
}

export const memberBeingDefragmented = ({ record, etcd }: World): string | undefined =>
  record[etcd.scope].space?.busy?.member;

export const isOutOfSpace = ({ etcd }: World): boolean => etcd.alarms.some(({ type }) => type === 'NOSPACE');

/** The EtcdCluster names an etcd that runs already, and has not taken it over yet. */
export function isAdopting(world: Pick<World, 'record' | 'etcdCluster'>): boolean {
  const { etcdCluster, record } = world;
  if (!etcdCluster?.spec.adopt || record.etcd.restore) return false;
  return record.etcd.clusterId === undefined && annotatedClusterId(world) === undefined;
}

/** The member was part of an adopted etcd and has never had a Machine. It serves until it has been replaced. */
export const isInherited = ({ record }: World, { id }: Member): boolean => record.etcd.inherited?.includes(id) ?? false;

/** A restore has begun to build a new etcd. From then on "etcd" means the new one, and the old one is only kept running. */
export function hasRestoredEtcd({ record }: Pick<World, 'record'>): boolean {
  return (record.etcd.restore?.phase ?? 'preparing') !== 'preparing';
}

export function predatesRestore({ record }: Pick<World, 'record'>, machine: MachineFacts): boolean {
  return machine.madeForRestore !== record.etcd.restore?.number;
}

/** The machine belongs to the etcd that a restore is replacing. */
export function isOfOldEtcd(world: Pick<World, 'record'>, machine: MachineFacts): boolean {
  return hasRestoredEtcd(world) && predatesRestore(world, machine);
}

type Owners = Pick<World, 'controlPlane' | 'etcdCluster' | 'maintenance'>;

/** The object that has etcd's settings. Its annotations have copies of etcd's cluster ID and of the restore. */
export function etcdOwnerOf({ controlPlane, etcdCluster, maintenance }: Owners): Reporter | undefined {
  return controlPlane && etcdModeOf(controlPlane) === 'stacked' ? (maintenance ?? controlPlane) : etcdCluster;
}

/** The cluster ID in that annotation, unless it is still the ID of the etcd that a restore is replacing. */
export function annotatedClusterId(world: Pick<World, 'record'> & Owners): string | undefined {
  const annotated = etcdOwnerOf(world)?.metadata.annotations?.[ANNOTATION.etcdClusterId];
  return isReplacedId(world, annotated) ? undefined : annotated;
}

export const isReplacedId = (world: Pick<World, 'record'>, id: string | undefined): boolean =>
  hasRestoredEtcd(world) && id === world.record.etcd.restore?.replaces.clusterId;

/** It is `undefined` until etcd has started, and again while a restore has not started the new one. */
export const knownClusterId = (world: World): string | undefined =>
  world.record[world.etcd.scope].clusterId ?? annotatedClusterId(world);
