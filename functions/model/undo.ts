import semver from 'semver';
import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import type { EtcdRestoreSpec } from '../../lib/api/etcd-restore.ts';
import { etcdModeOf, isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { Undo, Undos, Versions } from '../../lib/api/undo.ts';
import { isOlder, releaseIn } from '../../lib/api/versions.ts';
import { hasAnnotation } from '../../lib/kube/objects.ts';
import { versionMismatch } from './backups.ts';
import {
  asMachineOwner,
  describeVersions,
  isEarlierVersion,
  isSameVersion,
  storedOwner,
  versionsOf,
  withEarlierSettings,
  withoutUndoneUpgrade,
  withUndo,
} from './versions.ts';
import { settingsHash } from './working-spec.ts';
import type { Owner, Scope, World } from './world.ts';

/** Which versions a restore runs its data on. The workers and `quorate restore` both ask this. */

export type Subject = Pick<World, 'cluster' | 'controlPlane' | 'etcdCluster' | 'stored' | 'record'>;
type Request = Pick<EtcdRestoreSpec, 'versions' | 'templates'>;

const UNSAFE_VERSION = 'unsafe.topology.cluster.x-k8s.io/disable-update-version-check';
const NO_TEMPLATE = '';

function usesBackupsVersions({ record }: Subject, { versions }: Request, backup: EtcdBackup): boolean {
  if (versions !== undefined) return versions === 'Backup';
  // A restore that takes the place of one which is undoing an upgrade must not upgrade the cluster again.
  const isExpected = hasAnnotation(backup, ANNOTATION.beforeUpgrade) || record.etcd.restore?.undo !== undefined;
  return isExpected && backup.status?.kubernetesVersion !== undefined;
}

/** It is `undefined` if no version goes back. */
export function undosFor(subject: Subject, request: Request, backup: EtcdBackup | undefined): Undos | undefined {
  if (!backup || !usesBackupsVersions(subject, request, backup)) return undefined;
  const [etcd, controlPlane] = (['etcd', 'controlPlane'] as const).map((scope) =>
    undoOf(subject, scope, request, backup),
  );
  return etcd || controlPlane ? { ...(etcd && { etcd }), ...(controlPlane && { controlPlane }) } : undefined;
}

function undoOf(subject: Subject, scope: Scope, request: Request, { status = {} }: EtcdBackup): Undo | undefined {
  const owner = storedOwner(subject, scope);
  if (!owner || (scope === 'etcd' && isStacked(subject))) return undefined;
  const from = versionsOf(owner);
  const version = (scope === 'etcd' ? status.etcdVersion : status.kubernetesVersion) ?? from.version;
  const hasNewerEtcd = ({ etcdImageTag = '' }: Versions): boolean =>
    isOlder(status.etcdVersion ?? '', releaseIn(etcdImageTag));
  const tag = from.etcdImageTag;
  const etcdImageTag = hasNewerEtcd(from) ? tag?.replace(releaseIn(tag) ?? '', status.etcdVersion ?? '') : tag;
  const guess = { version, ...(etcdImageTag && { etcdImageTag }), template: NO_TEMPLATE };
  const known = earlierVersionsOf(subject, owner).find(
    (each) => isSameVersion({ version: each.version }, { version }) && !hasNewerEtcd(each),
  );
  const to = known ?? guess;
  if (!isEarlierVersion(guess, from)) return undefined;
  const template = request.templates?.[scope] ?? to.template;
  return { from, to: { ...to, template }, revision: settingsHash(asMachineOwner(owner)) };
}

const earlierVersionsOf = ({ record }: Subject, owner: Owner): Versions[] =>
  isKubeadm(owner) ? (record.controlPlane.kubeadmVersions ?? []) : withEarlierSettings(owner).map(versionsOf);

function isStacked(subject: Subject): boolean {
  const { controlPlane } = subject.stored ?? subject;
  return controlPlane !== undefined && etcdModeOf(controlPlane) === 'stacked';
}

/** The object that the restore creates machines from. */
export function ownerAfter(subject: Subject, scope: Scope, undos: Undos | undefined): Owner | undefined {
  const [owner, undo] = [storedOwner(subject, scope), undos?.[scope]];
  return owner && (undo ? withUndo(owner, undo) : (withoutUndoneUpgrade(owner) ?? owner));
}

/** Why this backup can't be restored with the versions that the request asks for. */
export function problemWithVersions(subject: Subject, request: Request, backup: EtcdBackup): string | undefined {
  const { name } = backup.metadata;
  if (request.versions === 'Backup' && subject.controlPlane && backup.status?.kubernetesVersion === undefined)
    return `${name} does not say which version of Kubernetes wrote it, so the versions can't be taken back.`;
  const undos = undosFor(subject, request, backup);
  const after = {
    etcdCluster: ownerAfter(subject, 'etcd', undos),
    controlPlane: ownerAfter(subject, 'controlPlane', undos),
  } as Pick<World, 'etcdCluster' | 'controlPlane'>;
  return (
    versionMismatch(after, backup) ??
    problemWithTopology(subject, undos?.controlPlane) ??
    problemWithTemplate(undos?.etcd, 'etcd', '--etcd-template') ??
    problemWithTemplate(undos?.controlPlane, 'controlPlane', '--template')
  );
}

/** With a lower version there, Cluster API changes nothing until the control plane has that version too. */
function problemWithTopology({ cluster }: Subject, undo: Undo | undefined): string | undefined {
  const wanted = cluster?.spec?.topology?.version;
  if (!undo || !isOlder(undo.to.version, wanted)) return undefined;
  return (
    `The Cluster's spec.topology.version is ${wanted}, so Cluster API would upgrade it again. First set that to ` +
    `${undo.to.version}, which needs the annotation ${UNSAFE_VERSION} on the Cluster.`
  );
}

function problemWithTemplate(undo: Undo | undefined, scope: Scope, flag: string): string | undefined {
  if (undo?.to.template !== NO_TEMPLATE) return undefined;
  return (
    `Quorate does not know which machine template ran ${describeVersions(undo.to)}. Name one whose image can, in ` +
    `spec.templates.${scope} or with ${flag}. The present one is ${undo.from.template}.`
  );
}

/** What goes back, as a sentence for each object. */
export function describeUndos({ etcd, controlPlane }: Undos): string[] {
  const describe = (what: string, undo: Undo | undefined): string | [] =>
    undo
      ? `${what} goes back from ${describeVersions(undo.from)} to ${describeVersions(undo.to)}, on the machine template ${undo.to.template}.`
      : [];
  return [describe('Kubernetes', controlPlane), describe('etcd', etcd)].flat();
}

const NAMED_WORKERS = 20;

/** Kubernetes supports no kubelet of a newer minor version than the API server's. */
export function describeNewerWorkers(
  workers: World['workerVersions'],
  version: string | undefined,
): string | undefined {
  const minorOf = (text?: string): number => semver.coerce(text)?.minor ?? NaN;
  const newer = Object.entries(workers).filter(([, each]) => minorOf(each) > minorOf(version));
  if (newer.length === 0) return undefined;
  const names = newer.slice(0, NAMED_WORKERS).map(([name, each]) => `${name} (${each})`);
  const more = newer.length > NAMED_WORKERS ? ` and ${newer.length - NAMED_WORKERS} more` : '';
  return (
    `These worker nodes will be newer than the API server, which Kubernetes does not support: ${names.join(', ')}${more}. ` +
    `Replace them with nodes of ${version}.`
  );
}
