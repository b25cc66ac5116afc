import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import type { World } from '../../observe/world.ts';
import type { Seed } from '../../steps/create-etcd-machine.ts';
import { backupNamed, isVerified, versionFault, wasUnreadable } from '../care/shelf.ts';
import { wait, type Wait } from '../decision.ts';
import { openRequest } from './restore-requests.ts';
import type { EtcdRoster } from './roster.ts';

/** The backup that a new etcd starts from. */

// Far more than a cluster gets through between two backups.
const BUMP = 1e9;

/** Machine numbers only grow, so restoring one backup twice still ends above all that the first restore reached. */
export function bumpFor({ record, membership }: World, revision: number): number {
  const reached = Math.max(0, ...membership.members.map(({ data }) => data?.revision ?? 0));
  return Math.max(record.nextMachine * BUMP, reached - revision + BUMP);
}

/** Backups that are read back from storage before anything is built on them, each with the UID of what asks for that. */
export function readBacks(world: World): { backup: EtcdBackup; uid: string }[] {
  const { etcdCluster, record } = world;
  const request = openRequest(world);
  const isNew = record.etcd.clusterId === undefined && !record.etcd.restore && world.machines.etcd.length === 0;
  const [name, asker] = isNew ? [etcdCluster?.spec.initialBackup, etcdCluster] : [request?.spec.from.backup, request];
  const backup = backupNamed(world, name);
  // Starting one that holds nothing would take a new snapshot, under the old name.
  return backup?.spec.stored && asker && backup.status?.phase !== 'Expired'
    ? [{ backup, uid: asker.metadata.uid ?? '' }]
    : [];
}

/** Nothing, for an etcd that starts empty. */
export function seedOf({ world, owner }: EtcdRoster): Seed | Wait | undefined {
  const { source } = world.record.etcd.restore ?? {};
  const name = source?.backup ?? owner.spec.initialBackup;
  if (name === undefined) return undefined;
  const backup = backupNamed(world, name);
  const waitFor = (why: string): Wait => wait('WaitingForBackup', `etcd is to start from a backup. ${why}`, 2000);
  if (!backup) return waitFor(`The EtcdBackup ${name} does not exist in namespace ${world.key.namespace}.`);
  if (source) return { backup: name, bump: source.bump };
  if (wasUnreadable(backup)) return waitFor(`${name} has failed: ${backup.status?.message}`);
  if (!isVerified(backup) || backup.status?.checkedFor !== owner.metadata.uid)
    return waitFor(`${name} is being verified.`);
  const fault = versionFault(backup, owner.spec.version);
  return fault === undefined ? { backup: name, bump: bumpFor(world, backup.status?.revision ?? 0) } : waitFor(fault);
}
