import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import type { EtcdClusterStatus } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { etcdModeOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { isConfirmed } from './confirm.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { followRequest, requestMetadata, type Progress, type RequestOptions } from './requests.ts';
import { lossWithTime } from './restore-time.ts';
import { planVersions, type VersionOptions } from './restore-versions.ts';
import { findOwners, type Owners, type Session } from './session.ts';
import { flagOf } from '../output/status-text.ts';
import { printNote } from '../output/terminal.ts';
import { relativeAndUtc } from '../../dashboard/page/format.js';

interface Options extends RequestOptions, VersionOptions {
  fromMember?: string;
  to?: string;
  destroyFirst?: boolean;
  yes?: boolean;
}

const DESTROYS_FIRST =
  'Every control-plane machine is destroyed first. The new one must be able to download from the backup storage.';
const TRIES_FIRST =
  'Unless etcd has lost its quorum, the old machines stay until one new machine has restored the data. If there is no room for that one, use --destroy-first.';

export async function restore(session: Session, options: Options): Promise<ExitOf<'restore'>> {
  const { cluster, fromBackup: backup, fromMember: member, to: time, destroyFirst } = options;
  const owners = await findOwners(session, cluster);
  const etcd = findEtcd(owners, cluster);
  if (destroyFirst && !etcd.isStacked)
    throw new UserError(`--destroy-first is for stacked etcd, and ${cluster} has an EtcdCluster.`);
  // This is read before the prompt, so that the confirmation can't apply to an etcd that has since replaced this one.
  const replacesClusterID = etcd.status?.clusterID;
  if (replacesClusterID === undefined) {
    throw new UserError(
      `The etcd of ${cluster} has not started. To start it from a backup, set ${etcd.settings}.initialBackup.`,
    );
  }
  const loss =
    time !== undefined
      ? lossWithTime(etcd.status?.restorable, time)
      : backup === undefined
        ? lossWithMember(etcd, member)
        : await lossWithBackup(session, etcd, backup);
  const versions = await planVersions(session, owners, options);
  const available = findCondition(etcd, 'Available')?.status;
  printNote([
    { text: `This replaces the etcd and the API servers of ${session.namespace}/${cluster}.`, colour: 'bold' },
    ...loss,
    ...versions.lines,
    'The API will be down from when the old API servers are destroyed until the first new one has started.',
    ...(etcd.isStacked ? [destroyFirst ? DESTROYS_FIRST : TRIES_FIRST] : []),
    ...(available === 'True'
      ? ['etcd has a quorum now. Whatever is written to it while the restore runs is lost too.']
      : []),
    ...(available === 'Unknown'
      ? ["Quorate can't reach etcd, which may still be taking writes. Those are lost too."]
      : []),
  ]);
  if (!options.yes && !(await isConfirmed(cluster))) return EXIT.declined;

  const spec = {
    clusterName: cluster,
    replacesClusterID,
    from: { backup, member, time },
    destroyFirst,
    ...versions.request,
  };
  const created = await session.kube.create(ETCD_RESTORES, { metadata: requestMetadata(session, cluster), spec });
  return followRequest(session, ETCD_RESTORES, created, options, progressOf);
}

/** What the command needs to know about etcd, whichever object runs it. */
interface Etcd {
  cluster: string;
  isStacked: boolean;
  /** The field that holds etcd's settings. */
  settings: string;
  hasStorage: boolean;
  status?: Pick<EtcdClusterStatus, 'clusterID' | 'conditions' | 'lastBackup' | 'members' | 'recovery' | 'restorable'>;
}

function findEtcd({ controlPlane, etcdCluster, maintenance }: Owners, cluster: string): Etcd {
  const holder = etcdCluster ?? maintenance;
  if (holder) {
    const { spec, status } = holder;
    return {
      cluster,
      isStacked: holder === maintenance,
      settings: 'spec',
      hasStorage: spec.backup !== undefined,
      status,
    };
  }
  const isStacked = controlPlane && etcdModeOf(controlPlane) === 'stacked';
  if (isStacked && controlPlane.kind === 'ControlPlane') {
    const status = { ...controlPlane.status, members: controlPlane.status?.etcdMembers };
    const hasStorage = controlPlane.spec.stackedEtcd?.backup !== undefined;
    return { cluster, isStacked, settings: 'spec.stackedEtcd', hasStorage, status };
  }
  throw new UserError(
    `${cluster} has an etcd that Quorate does not run, so this command can't restore it. Restore it by hand.`,
  );
}

async function lossWithBackup({ kube, namespace }: Session, etcd: Etcd, name: string): Promise<string[]> {
  const backup = await kube.get(ETCD_BACKUPS, { namespace, name });
  if (!backup) throw new UserError(`There is no EtcdBackup "${name}" in namespace ${namespace}.${choicesOf(etcd)}`);
  const { phase, takenAt, revision, clusterID } = backup.status ?? {};
  if (phase !== 'Verified' || takenAt === undefined) {
    throw new UserError(`The backup ${name} is ${phase ?? 'not started'}. Only one that is Verified can be restored.`);
  }
  const { clusterName } = backup.spec;
  const otherEtcd = clusterID !== undefined && clusterID !== etcd.status?.clusterID;
  const mismatch =
    clusterName !== etcd.cluster
      ? `This backup is of another cluster, ${clusterName}.`
      : otherEtcd
        ? `This backup is of the etcd cluster with the ID ${clusterID}, which is another etcd, or this one before a restore.`
        : undefined;
  const choice = etcd.status?.recovery?.choices?.find((each) => each.backup === name);
  return [
    `The backup ${name} holds revision ${revision}, and was taken ${relativeAndUtc(takenAt, Date.now())}.`,
    `What is lost: ${mismatch === undefined ? (choice?.loses ?? 'Every write since then.') : `All the present data. ${mismatch}`}`,
  ];
}

function lossWithMember(etcd: Etcd, id: string | undefined): string[] {
  if (id === undefined)
    throw new UserError(`Pass --from-backup NAME, --to TIME or --from-member ID.${choicesOf(etcd)}`);
  if (!etcd.hasStorage)
    throw new UserError(
      `To restore from a member, Quorate first copies its data to the backup storage. Set ${etcd.settings}.backup.storage first.`,
    );
  const choice = etcd.status?.recovery?.choices?.find(({ member }) => member === id);
  if (choice) return [`The member ${id} holds revision ${choice.revision}.`, `What is lost: ${choice.loses}`];
  if (!etcd.status?.members?.some((member) => member.id === id)) {
    const why =
      etcd.isStacked && !etcd.status?.members?.length
        ? `No member of ${etcd.cluster} answers. Without a quorum, Quorate can read one only at port 2379 of its machine.`
        : `The etcd of ${etcd.cluster} has no member ${id}.`;
    throw new UserError(`${why}${choicesOf(etcd)}`);
  }
  return [
    `The member ${id} is not among the choices that \`quorate status\` lists, so its revision is not known.${choicesOf(etcd)}`,
    'What is lost: Every write that this member lacks.',
  ];
}

function choicesOf({ status }: Etcd): string {
  const flags = (status?.recovery?.choices ?? []).map(flagOf);
  if (flags.length > 0) return ` The choices, best first: ${flags.join(', ')}.`;
  return status?.lastBackup ? ` The last backup is ${status.lastBackup.name}.` : '';
}

function progressOf({ status: { phase, message, point } = {} }: EtcdRestore): Progress {
  const target = point ? ` (revision ${point.revision}, as of ${point.time})` : '';
  const text = [phase ? phase + target : 'Waiting for a worker to start it', message].filter(Boolean).join(': ');
  return { text, result: phase === 'Completed' ? 'succeeded' : phase === 'Refused' ? 'failed' : undefined };
}
