import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { etcdVersion, kubernetesVersion } from '../../lib/api/versions.ts';
import { isVerified, ownBackups } from './backups.ts';
import { wait, type Wait } from './decision.ts';
import { hasRestoredEtcd, isInherited, type Member } from './etcd.ts';
import type { MachineState, PoolContext } from './pool.ts';
import type { MachineOwner } from './world.ts';

type Context = PoolContext<MachineOwner>;

/** Why a rollout that is due stays where it is: a person has paused it, or it waits for a backup. */
export function rolloutBlockerOf(context: Context, machines: readonly MachineState[]): Wait | undefined {
  const { owner, world } = context;
  const isDue = machines.some(({ outdated, deleting }) => outdated && !deleting) || inheritedBy(context).length > 0;
  if (!isDue || world.renewing?.[context.scope]) return undefined;
  if (owner.spec.rollout?.paused) return wait('RolloutPaused', 'spec.rollout.paused is true. Repairs still run.');
  const upgrade = upgradeOf(context, machines);
  if (!upgrade || ownBackups(world).some((backup) => isVerified(backup) && upgrade.isCoveredBy(backup)))
    return undefined;
  const remedy = 'If backups fail, the condition BackupsHealthy says why; backup.beforeUpgrade: false goes on without.';
  return wait('WaitingForBackup', `The upgrade waits for a verified backup. ${remedy}`);
}

const inheritedBy = ({ world, scope }: Context): Member[] =>
  scope === 'etcd' ? world.etcd.members.filter((member) => isInherited(world, member)) : [];

export interface Upgrade {
  /** The value for the annotation of the backup that goes before it. */
  tag: string;
  isCoveredBy(backup: EtcdBackup): boolean;
}

/** The change of version that is wanted or under way, if a backup has to go before it. */
export function upgradeOf(context: Context, machines: readonly MachineState[]): Upgrade | undefined {
  const { world, scope, owner } = context;
  const policy = world.etcd.backup;
  // A restore has its own backup to go back to, and no other is taken until it has ended.
  if (!policy || policy.beforeUpgrade === false || hasRestoredEtcd(world)) return undefined;
  const normalize = scope === 'etcd' ? etcdVersion : kubernetesVersion;
  const target = normalize(owner.spec.version);
  const outdated = machines.flatMap((each) => (each.outdated ? ((scope === 'etcd' ? each.member : each) ?? []) : []));
  const isBehind = ({ version }: { version?: string }): boolean =>
    version !== undefined && normalize(version) !== target;
  if (![...outdated, ...inheritedBy(context)].some(isBehind)) return undefined;
  const prefix = `${owner.kind} ${target} `;
  const tag = `${prefix}${owner.metadata.uid}/${owner.metadata.generation}`;
  // Until the first new machine exists, a backup from an earlier attempt at the same version is too old.
  const hasBegun = machines.some((machine) => !machine.outdated);
  const isCoveredBy = ({ metadata }: EtcdBackup): boolean => {
    const covered = metadata.annotations?.[ANNOTATION.beforeUpgrade] ?? '';
    return hasBegun ? covered.startsWith(prefix) : covered === tag;
  };
  return { tag, isCoveredBy };
}
