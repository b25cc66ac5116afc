import { backupNamed, isVerified, versionMismatch, wasUnreadable } from '../../model/backups.ts';
import { wait, type Wait } from '../../model/decision.ts';
import type { PoolContext } from '../../model/pool.ts';
import type { InitialData } from '../../model/step.ts';
import { lacksEtcdCa } from '../../model/workload-ca.ts';
import type { World } from '../../model/world.ts';

// This is far more revisions than a cluster gets through between two backups.
export const BUMP = 1e9;

/**
 * How far a restored etcd's revision is put forward, so that no client takes its cache for current. Machine numbers only
 * grow, so restoring one backup twice still ends above every revision that the first restore reached.
 */
export function revisionBump({ record, etcd }: World, revision: number): number {
  const reached = Math.max(0, ...etcd.members.map(({ data }) => data?.revision ?? 0));
  return Math.max(record.nextMachine * BUMP, reached - revision + BUMP);
}

/** The backup that a new etcd starts from, or why it has to wait for that. It is `undefined` if etcd starts empty. */
export function initialDataOf({ world, owner }: PoolContext): InitialData | Wait | undefined {
  const { source } = world.record.etcd.restore ?? {};
  const name = source?.backup ?? world.etcd.initialBackup;
  if (name === undefined) return undefined;
  const backup = backupNamed(world, name);
  const waitFor = (why: string): Wait => wait('WaitingForBackup', `etcd is to start from a backup. ${why}`, 2000);
  if (!backup) return waitFor(`The EtcdBackup ${name} does not exist in namespace ${world.key.namespace}.`);
  if (source) return { backup: name, bump: source.bump };
  if (wasUnreadable(backup)) return waitFor(`${name} has failed: ${backup.status?.message}`);
  if (!isVerified(backup) || backup.status?.checkedFor !== owner.metadata.uid)
    return waitFor(`${name} is being verified.`);
  const mismatch = versionMismatch(world, backup);
  if (mismatch !== undefined) return waitFor(mismatch);
  if (lacksEtcdCa(world))
    return wait(
      'SecretNotFound',
      `A machine that starts from a backup needs etcd's CA in the Secret ${world.key.name}-etcd.`,
    );
  return { backup: name, bump: revisionBump(world, backup.status?.revision ?? 0) };
}
