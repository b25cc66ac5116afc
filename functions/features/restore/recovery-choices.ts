import type { EtcdClusterStatus } from '../../../lib/api/etcd-cluster.ts';
import type { RecoveryChoice } from '../../../lib/api/maintenance.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { lastVerified, takenAt } from '../../model/backups.ts';
import { copiedOf, currentRun, snapshotsDuring, toSecondAfter } from '../../model/change-log.ts';
import { hasRestoredEtcd } from '../../model/etcd.ts';
import { votersOf } from '../../model/members.ts';
import { repairPolicyOf, type PoolContext } from '../../model/pool.ts';
import { whyNotRestorable } from '../../model/restores.ts';
import { reporterOf } from '../../model/world.ts';

/** What a person could restore from, once an outage has lasted. For a short one, nothing is offered. */
export function recoveryChoices(pool: PoolContext): EtcdClusterStatus['recovery'] {
  const { world, now } = pool;
  const { restore } = world.record.etcd;
  const since = world.record[world.etcd.scope].noQuorumSince;
  if (since === undefined || world.etcd.hasQuorum || (hasRestoredEtcd(world) && restore?.phase !== 'switching'))
    return undefined;
  if (whyNotRestorable(world) !== undefined || now < since + 1000 * repairPolicyOf(pool).unhealthyAfterSeconds)
    return undefined;
  const survivor = mostCurrentMember(pool);
  // A member's data goes through the backup storage.
  const offered = world.etcd.backup && survivor;
  return {
    since: timestamp(since),
    choices: [offered, endOfLog(pool), lastBackup(pool, survivor)].filter((choice) => choice !== undefined),
  };
}

function mostCurrentMember(pool: PoolContext): RecoveryChoice | undefined {
  const { world, now } = pool;
  const corrupt = world.etcd.alarms.flatMap(({ type, member }) => (type === 'CORRUPT' ? member : []));
  const voters = votersOf(world.etcd).filter(({ id }) => !corrupt.includes(id));
  const [best] = voters.filter(({ data }) => data).sort((a, b) => (b.data?.revision ?? 0) - (a.data?.revision ?? 0));
  if (!best?.data) return undefined;
  if (voters.every(({ data }) => data) && voters.some(({ expiresAt = Infinity }) => expiresAt <= now)) {
    // Old connections may still be writing, and status must not follow each write.
    const { status = {} } = reporterOf(pool);
    const shown = (status as EtcdClusterStatus).recovery?.choices?.find(({ member }) => member !== undefined);
    const loses =
      'Nothing, as long as the members still reach each other: the API servers are stopped before its data is read.';
    return { member: shown?.member ?? best.id, revision: shown?.revision ?? best.data.revision, loses };
  }
  const loses = 'Writes that the lost members acknowledged and this one has not applied, if there were any.';
  return { member: best.id, revision: best.data.revision, loses };
}

function endOfLog({ world }: PoolContext): RecoveryChoice | undefined {
  const run = currentRun(world);
  const copied = run && snapshotsDuring(world, run).length > 0 ? copiedOf(world, run) : undefined;
  if (!copied || copied.revision <= (lastVerified(world)?.status?.revision ?? 0)) return undefined;
  const time = toSecondAfter(copied.until);
  return { time, revision: copied.revision, loses: `Every write since ${time}.` };
}

function lastBackup({ world }: PoolContext, survivor: RecoveryChoice | undefined): RecoveryChoice | undefined {
  const backup = lastVerified(world);
  if (!backup) return undefined;
  const { revision = 0, clusterID } = backup.status ?? {};
  const comparable = survivor && clusterID === world.record[world.etcd.scope].clusterId;
  const count = comparable ? `, about ${Math.max(0, survivor.revision - revision)} revisions` : '';
  return { backup: backup.metadata.name, revision, loses: `Every write since ${timestamp(takenAt(backup))}${count}.` };
}
