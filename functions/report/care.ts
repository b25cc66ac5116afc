import type { EtcdClusterStatus } from '../../lib/api/etcd-cluster.ts';
import { secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { nextRun, scheduleFault } from '../../lib/api/schedule.ts';
import { findCondition, timestamp } from '../../lib/kube/objects.ts';
import { memoizeLast } from '../../lib/cache/memoize.ts';
import { oldCaExpiry } from '../decide/care/ca-expiry.ts';
import { careOf, isFull, isKeeper, NEAR_QUOTA, quotaOf } from '../decide/care/keeper.ts';
import { backupsSince } from '../decide/care/retention.ts';
import { hasFailed, isVerified, lastGood, ownBackups, takenAt } from '../decide/care/shelf.ts';
import type { Roster } from '../decide/shared/roster.ts';
import type { Finding } from './conditions.ts';
import { heldRenewal } from './renewal.ts';

/** What status says about backups, space and certificates. */

const OVERDUE_MS = 3_600_000;
const MAX_NOTICE_MS = 30 * 86_400_000;

export function careReport(roster: Roster): Pick<EtcdClusterStatus, 'lastBackup' | 'quotaBytes' | 'nextCertificate'> {
  const [next] = certificatesOf(roster);
  const nextCertificate = next && { name: next.name, expiresAt: timestamp(next.expiresAt) };
  if (!isKeeper(roster)) return { nextCertificate };
  const last = lastGood(roster.world);
  const lastBackup = last && { name: last.metadata.name, takenAt: timestamp(takenAt(last)) };
  return { lastBackup, quotaBytes: quotaOf(roster.world), nextCertificate };
}

export function careFindings(roster: Roster): Finding[] {
  if (!isKeeper(roster)) return [certificatesValid(roster)];
  return [
    ...(careOf(roster.world).backup ? [backupsHealthy(roster)] : []),
    spaceAvailable(roster),
    certificatesValid(roster),
  ];
}

function backupsHealthy({ world, now }: Roster): Finding {
  const type = 'BackupsHealthy';
  const not = (reason: string, message: string): Finding => ({ type, holds: false, reason, message });
  const { schedule } = careOf(world).backup ?? {};
  const fault = schedule === undefined ? undefined : scheduleFault(schedule);
  if (fault !== undefined) return not('ScheduleInvalid', `The schedule can't be read: ${fault}`);
  const latest = ownBackups(world).findLast((backup) => isVerified(backup) || hasFailed(backup));
  if (latest && hasFailed(latest))
    return not('BackupFailed', `${latest.metadata.name} failed: ${latest.status?.message}`);
  const good = lastGood(world);
  // The last one may be from an earlier cluster of the same name.
  const due = nextRun(schedule, Math.max(good ? takenAt(good) : 0, backupsSince(world)));
  if (now >= due + OVERDUE_MS) return not('BackupOverdue', `A backup has been due since ${timestamp(due)}.`);
  return { type, holds: true, reason: good ? 'Verified' : 'NoBackupYet' };
}

function spaceAvailable({ world, owner }: Roster): Finding {
  const type = 'SpaceAvailable';
  const known = findCondition(owner, type);
  if (known && !world.membership.members.some(({ data }) => data))
    return { type, holds: known.status === 'True', reason: known.reason, message: known.message };
  if (isFull(world))
    return { type, holds: false, reason: 'NoSpace', message: 'etcd has raised NOSPACE, and takes no writes.' };
  const quota = quotaOf(world);
  if (world.membership.members.every(({ data }) => (data?.sizeBytes ?? 0) < NEAR_QUOTA * quota))
    return { type, holds: true, reason: 'BelowQuota' };
  const message = `A database has passed ${100 * NEAR_QUOTA}% of the quota of ${quota} bytes. Delete data, or raise quota-backend-bytes while etcd still takes writes.`;
  return { type, holds: false, reason: 'NearQuota', message };
}

interface Certificate {
  name: string;
  expiresAt: number;
  /** By then it should long have been renewed. */
  warnAt: number;
}

const certificatesOf = memoizeLast(listCertificates);

function certificatesValid(roster: Roster): Finding {
  const type = 'CertificatesValid';
  const late = certificatesOf(roster).find(({ warnAt }) => warnAt <= roster.now);
  const held = late ? undefined : heldRenewal(roster);
  if (held !== undefined) return { type, holds: false, reason: 'RenewalPaused', message: held };
  if (!late) return { type, holds: true, reason: 'Valid' };
  const [reason, verb] = late.expiresAt <= roster.now ? ['Expired', 'expired'] : ['ExpiringSoon', 'expires'];
  return { type, holds: false, reason, message: `${late.name} ${verb} at ${timestamp(late.expiresAt)}.` };
}

/** Soonest first. */
function listCertificates(roster: Roster): Certificate[] {
  const { world, scope, hosts } = roster;
  const entry = (name: string, expiresAt: number | undefined, span: number): Certificate[] =>
    expiresAt === undefined
      ? []
      : [{ name, expiresAt, warnAt: expiresAt - Math.min(MAX_NOTICE_MS, Math.max(0, span / 10)) }];
  const ofEtcd: SecretPurpose[] = ['managed-etcd', 'etcd', 'apiserver-etcd-client'];
  const purposes: SecretPurpose[] =
    scope === 'etcd' ? ofEtcd : ['ca', 'proxy', 'kubeconfig', ...(world.etcdCluster ? [] : ofEtcd)];
  const ofSecrets = purposes.flatMap((purpose) => {
    const { expiresAt = NaN, renewAt = -Infinity } = world.secrets[purpose] ?? {};
    return entry(`Secret ${secretName(world.key.name, purpose)}`, expiresAt || undefined, 2 * (expiresAt - renewAt));
  });
  const ofMachines = hosts.flatMap(({ name, createdAt, expiresAt, etcdClientExpiresAt }) => [
    ...entry(`Machine ${name}`, expiresAt, (expiresAt ?? 0) - createdAt),
    ...entry(`Machine ${name}, as etcd's client`, etcdClientExpiresAt, (etcdClientExpiresAt ?? 0) - createdAt),
    ...entry(`The CA's certificate on Machine ${name}`, oldCaExpiry(world, scope, name), Infinity),
  ]);
  return [...ofMachines, ...ofSecrets].sort((a, b) => a.expiresAt - b.expiresAt);
}
