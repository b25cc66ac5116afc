import type { RecoveryChoice } from '../../lib/api/maintenance.ts';
import type { EtcdClusterStatus } from '../../lib/api/etcd-cluster.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { careOf } from '../decide/care/keeper.ts';
import { lastGood, takenAt } from '../decide/care/shelf.ts';
import { restoreObstacle } from '../decide/etcd/restore-requests.ts';
import type { EtcdRoster } from '../decide/etcd/roster.ts';
import { votersOf } from '../decide/shared/quorum.ts';
import { policyOf } from '../decide/shared/roster.ts';
import { isReplacing } from '../observe/succession.ts';

/** What a person could restore from, once an outage has lasted. A passing one is only waited out. */
export function recoveryOf(roster: EtcdRoster): EtcdClusterStatus['recovery'] {
  const { world, now } = roster;
  const { noQuorumSince: since, restore } = world.record.etcd;
  if (since === undefined || world.membership.quorate || (isReplacing(world) && restore?.phase !== 'switching'))
    return undefined;
  if (restoreObstacle(world) !== undefined || now < since + 1000 * policyOf(roster).unhealthyAfterSeconds)
    return undefined;
  const survivor = bestSurvivor(roster);
  // A member's data goes through the backup storage.
  const offered = careOf(world).backup && survivor;
  return {
    since: timestamp(since),
    choices: [offered, lastBackup(roster, survivor)].filter((choice) => choice !== undefined),
  };
}

function bestSurvivor({ world, owner, now }: EtcdRoster): RecoveryChoice | undefined {
  const corrupt = world.membership.alarms.flatMap(({ type, member }) => (type === 'CORRUPT' ? member : []));
  const voters = votersOf(world.membership).filter(({ id }) => !corrupt.includes(id));
  const [best] = voters.filter(({ data }) => data).sort((a, b) => (b.data?.revision ?? 0) - (a.data?.revision ?? 0));
  if (!best?.data) return undefined;
  if (voters.every(({ data }) => data) && voters.some(({ expiresAt = Infinity }) => expiresAt <= now)) {
    // Old connections may still be writing, and status must not follow each write.
    const shown = owner.status?.recovery?.choices?.find(({ member }) => member !== undefined);
    const loses =
      'Nothing, as long as the members still reach each other: the API servers are stopped before it is read.';
    return { member: shown?.member ?? best.id, revision: shown?.revision ?? best.data.revision, loses };
  }
  const loses = 'Writes that the lost members acknowledged and this one has not applied, if there were any.';
  return { member: best.id, revision: best.data.revision, loses };
}

function lastBackup({ world }: EtcdRoster, survivor: RecoveryChoice | undefined): RecoveryChoice | undefined {
  const backup = lastGood(world);
  if (!backup) return undefined;
  const { revision = 0, clusterID } = backup.status ?? {};
  const comparable = survivor && clusterID === world.record.etcd.clusterId;
  const count = comparable ? `, about ${Math.max(0, survivor.revision - revision)} revisions` : '';
  return { backup: backup.metadata.name, revision, loses: `Every write since ${timestamp(takenAt(backup))}${count}.` };
}
