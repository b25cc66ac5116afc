import { ANNOTATION } from '../../../lib/api/names.ts';
import { etcdVersion, kubernetesVersion } from '../../../lib/api/versions.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { isReplacing } from '../../observe/succession.ts';
import type { Member } from '../../observe/world.ts';
import { wait, type Wait } from '../decision.ts';
import { isInherited, type Case, type Host, type Roster } from '../shared/roster.ts';
import { careOf } from './keeper.ts';
import { isVerified, ownBackups } from './shelf.ts';

/** What stops a rollout where it is, and lets repairs go on. */

export function freezeOf(subject: Case, hosts: readonly Host[]): Wait | undefined {
  const { owner, world } = subject;
  const rolls = hosts.some((host) => host.outdated && !host.deleting) || inheritedOf(subject).length > 0;
  if (isKubeadm(owner) || !rolls || world.renewing?.[subject.scope]) return undefined;
  if (owner.spec.rollout?.paused) return wait('RolloutPaused', 'spec.rollout.paused is true. Repairs go on.');
  const upgrade = upgradeOf(subject, hosts);
  if (!upgrade || ownBackups(world).some((backup) => isVerified(backup) && upgrade.isServedBy(backup)))
    return undefined;
  const remedy = 'If backups fail, the condition BackupsHealthy says why; backup.beforeUpgrade: false goes on without.';
  return wait('WaitingForBackup', `The upgrade waits for a verified backup. ${remedy}`);
}

const inheritedOf = ({ world, scope }: Case): Member[] =>
  scope === 'etcd' ? world.membership.members.filter((member) => isInherited(world, member)) : [];

export const rolloutFrozen = ({ frozen }: Roster): Wait | undefined => frozen;

export interface Upgrade {
  /** For the annotation of its backup. */
  tag: string;
  isServedBy(backup: EtcdBackup): boolean;
}

/** A change of version that is wanted or under way, if a backup is to go before it. */
export function upgradeOf(subject: Case, hosts: readonly Host[]): Upgrade | undefined {
  const { world, scope, owner } = subject;
  const policy = careOf(world).backup;
  // A restore has its own backup to go back to, and no other is taken until it has ended.
  if (!policy || policy.beforeUpgrade === false || isReplacing(world)) return undefined;
  const normal = scope === 'etcd' ? etcdVersion : kubernetesVersion;
  const target = normal(owner.spec.version);
  const outdated = hosts.flatMap((host) => (host.outdated ? ((scope === 'etcd' ? host.member : host) ?? []) : []));
  const isBehind = ({ version }: { version?: string }): boolean => version !== undefined && normal(version) !== target;
  if (![...outdated, ...inheritedOf(subject)].some(isBehind)) return undefined;
  const prefix = `${owner.kind} ${target} `;
  const tag = `${prefix}${owner.metadata.uid}/${owner.metadata.generation}`;
  // Until the first new machine exists, the backup of an earlier try at the same version is too old.
  const begun = hosts.some((host) => !host.outdated);
  const isServedBy = ({ metadata }: EtcdBackup): boolean => {
    const served = metadata.annotations?.[ANNOTATION.beforeUpgrade] ?? '';
    return begun ? served.startsWith(prefix) : served === tag;
  };
  return { tag, isServedBy };
}
