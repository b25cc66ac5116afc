import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { etcdVersion, kubernetesVersion } from '../../lib/api/versions.ts';
import { isVerified, ownBackups } from './backups.ts';
import { wait, type Wait } from './decision.ts';
import { hasRestoredEtcd, isInherited, type Member } from './etcd.ts';
import { isNew, type MachineState, type PoolContext } from './pool.ts';
import { waitForTurn } from './turn.ts';
import { managedControlPlane, type MachineOwner, type Scope } from './world.ts';

type Context = PoolContext<MachineOwner>;

/** Why a rollout that is due stays where it is: a person has paused it, or it waits for its turn or for a backup. */
export function rolloutBlockerOf(context: Context, machines: readonly MachineState[]): Wait | undefined {
  const { owner, world } = context;
  const isDue = machines.some(({ outdated, deleting }) => outdated && !deleting) || inheritedBy(context).length > 0;
  if (!isDue || world.renewing?.[context.scope]) return undefined;
  if (owner.spec.rollout?.paused) return wait('RolloutPaused', 'spec.rollout.paused is true. Repairs still run.');
  const turn = waitForTurnOf(context, machines);
  if (turn) return turn;
  const upgrade = upgradeOf(context, machines);
  if (!upgrade || publishesOnlyNewMembers(context)) return undefined;
  if (ownBackups(world).some((backup) => isVerified(backup) && upgrade.isCoveredBy(backup))) return undefined;
  const remedy = 'If backups fail, the condition BackupsHealthy says why; backup.beforeUpgrade: false goes on without.';
  return wait('WaitingForBackup', `The upgrade waits for a verified backup. ${remedy}`);
}

/** A machine that has never come up is no loss, so it is replaced at any time. */
export const needsTurn = (context: Context, machines: readonly MachineState[]): boolean =>
  machines.some((each) => each.outdated && !each.deleting && !isNew(each)) || inheritedBy(context).length > 0;

/**
 * An EtcdCluster creates all its new machines first. From then on, the nearest point without surplus machines or a half-done
 * handshake is the end. A repair is not mistaken for this, because it deletes a machine before it creates one.
 */
export function hasEtcdRolloutBegun(context: Context, machines: readonly MachineState[]): boolean {
  const { world, scope, owner } = context;
  const active = machines.filter(({ deleting }) => !deleting);
  const size = Math.max(owner.spec.replicas ?? 1, world.record.etcd.endpoints.length);
  return (
    scope === 'etcd' && active.length + inheritedBy(context).length > size && active.some(({ outdated }) => !outdated)
  );
}

export function waitForTurnOf(context: Context, machines: readonly MachineState[]): Wait | undefined {
  return needsTurn(context, machines) && !hasEtcdRolloutBegun(context, machines) ? waitForTurn(context) : undefined;
}

const inheritedBy = ({ world, scope }: Context): Member[] =>
  scope === 'etcd' ? world.etcd.members.filter((member) => isInherited(world, member)) : [];

/** All that is left of etcd's upgrade is to remove the old members, and it is too late for a backup from before it. */
function publishesOnlyNewMembers({ world, scope, owner }: Context): boolean {
  const { endpoints } = world.record.etcd;
  const upgraded = world.etcd.members.filter(({ version }) => isTarget(scope, owner, version));
  const isUpgraded = (endpoint: string): boolean => upgraded.some((member) => member.endpoint === endpoint);
  return scope === 'etcd' && endpoints.length > 0 && endpoints.every(isUpgraded);
}

export interface Upgrade {
  /** The value for the annotation of the backup that goes before it. */
  tag: string;
  isCoveredBy(backup: EtcdBackup): boolean;
}

/** The change of one object's version. */
interface VersionChange {
  tag: string;
  /** What the tags of all attempts at this version start with. */
  prefix: string;
  hasBegun: boolean;
}

/**
 * The change of version that is wanted or under way, if a backup has to go before it. Changes of etcd's version and of
 * Kubernetes' that overlap are one upgrade, and the backup from before the first serves for both.
 */
export function upgradeOf(context: Context, machines: readonly MachineState[]): Upgrade | undefined {
  const { world, scope, owner } = context;
  const policy = world.etcd.backup;
  // A restore has its own backup to go back to, and no other is taken until it has ended.
  if (!policy || policy.beforeUpgrade === false || hasRestoredEtcd(world)) return undefined;
  const outdated = machines.flatMap((each) => (each.outdated ? ((scope === 'etcd' ? each.member : each) ?? []) : []));
  const hasNewMachine = machines.some((machine) => !machine.outdated);
  const own = versionChange(scope, owner, [...outdated, ...inheritedBy(context)], hasNewMachine);
  if (!own) return undefined;
  const changes = [own, otherVersionChange(context) ?? []].flat();
  // Until the first new machine exists, a backup from an earlier attempt at the same version is too old.
  const hasBegun = changes.some((change) => change.hasBegun);
  const isCoveredBy = ({ metadata }: EtcdBackup): boolean => {
    const covered = metadata.annotations?.[ANNOTATION.beforeUpgrade] ?? '';
    return changes.some(({ prefix, tag }) => (hasBegun ? covered.startsWith(prefix) : covered === tag));
  };
  return { tag: own.tag, isCoveredBy };
}

/** The control plane's change for an EtcdCluster, and the EtcdCluster's for a control plane. */
function otherVersionChange({ world, scope }: Context): VersionChange | undefined {
  const [other, owner, running] =
    scope === 'etcd'
      ? (['controlPlane', managedControlPlane(world), world.machines.controlPlane] as const)
      : (['etcd', world.etcdCluster, world.etcd.members] as const);
  if (!owner) return undefined;
  const hasBegun = running.some(({ version }) => isTarget(other, owner, version));
  return versionChange(other, owner, running, hasBegun);
}

function versionChange(
  scope: Scope,
  owner: MachineOwner,
  running: { version?: string }[],
  hasBegun: boolean,
): VersionChange | undefined {
  if (running.every(({ version }) => version === undefined || isTarget(scope, owner, version))) return undefined;
  const prefix = `${owner.kind} ${normalize(scope, owner.spec.version)} `;
  return { prefix, tag: `${prefix}${owner.metadata.uid}/${owner.metadata.generation}`, hasBegun };
}

const normalize = (scope: Scope, version: string): string =>
  scope === 'etcd' ? etcdVersion(version) : kubernetesVersion(version);

const isTarget = (scope: Scope, owner: MachineOwner, version: string | undefined): boolean =>
  version !== undefined && normalize(scope, version) === normalize(scope, owner.spec.version);
