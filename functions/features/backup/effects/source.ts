import { isOlder, kubernetesVersion } from '../../../../lib/api/versions.ts';
import type { SnapshotMetadata } from '../../../../lib/backup/api.ts';
import { UserError } from '../../../../lib/process/errors.ts';
import type { Member, Membership } from '../../../model/etcd.ts';
import type { World } from '../../../model/world.ts';

/** Where a snapshot or the log of changes gets its data, and what it notes about the cluster. */

/** The spec may already name the next version. In the middle of an upgrade, the newest API server may have written data. */
export function controlPlaneFacts({ machines, etcd }: World): Pick<SnapshotMetadata, 'kubernetesVersion' | 'etcdMode'> {
  const booted = machines.controlPlane.flatMap(({ nodeName, version }) => (nodeName && version) || []);
  const newest = booted.find((version) => !booted.some((other) => isOlder(version, other)));
  return {
    kubernetesVersion: newest && kubernetesVersion(newest),
    etcdMode: etcd.mode === 'stacked' ? 'stacked' : 'external',
  };
}

/** It prefers a follower, to spare the leader. A healthy voter has just proved by a linearizable read that it has every acknowledged write. */
export function chooseMember({ members, alarms, problem }: Membership, wanted?: string): Member {
  if (wanted !== undefined) {
    const member = members.find(({ id }) => id === wanted);
    if (member?.learner) throw new UserError(`Member ${wanted} is a learner, and gives no snapshot.`);
    if (!member) throw new Error(`no member that answers knows of the member ${wanted}`);
    return member;
  }
  const corrupt = alarms.filter(({ type }) => type === 'CORRUPT');
  const isSound = ({ id }: Member): boolean => corrupt.every(({ member }) => member !== undefined && member !== id);
  const voters = members.filter((member) => member.healthy && !member.learner && isSound(member));
  const member = voters.find(({ leader }) => !leader) ?? voters[0];
  if (member) return member;
  throw new Error(
    corrupt.length > 0 ? 'etcd has raised CORRUPT' : `no member is healthy: ${problem ?? 'none answers'}`,
  );
}
