import {
  describeNewerWorkers,
  describeUndos,
  problemWithVersions,
  undosFor,
  ownerAfter,
  type Subject,
} from '../../../functions/model/undo.ts';
import { storedOwner } from '../../../functions/model/versions.ts';
import { observeMachines } from '../../../functions/observe/machines.ts';
import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import type { EtcdRestoreSpec } from '../../../lib/api/etcd-restore.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { recordName } from '../../../lib/api/names.ts';
import { readRecord } from '../../../lib/api/record.ts';
import type { Undos } from '../../../lib/api/undo.ts';
import { isOlder } from '../../../lib/api/versions.ts';
import { resolveKind } from '../../../lib/kube/contract.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { UserError } from '../../../lib/process/errors.ts';
import type { Line } from '../output/terminal.ts';
import type { Owners, Session } from './session.ts';

export interface VersionOptions {
  cluster: string;
  fromBackup?: string;
  versions?: 'backup' | 'current';
  template?: string;
  etcdTemplate?: string;
}

type Request = Pick<EtcdRestoreSpec, 'versions' | 'templates'>;

/** What a restore does to the versions: the fields of its EtcdRestore, and what to say before asking. */
export async function planVersions(
  session: Session,
  owners: Owners,
  options: VersionOptions,
): Promise<{ request: Request; lines: Line[] }> {
  const { kube, namespace } = session;
  const { fromBackup, template, etcdTemplate } = options;
  const versions = options.versions && ({ backup: 'Backup', current: 'Current' } as const)[options.versions];
  const templates = (template ?? etcdTemplate) ? { controlPlane: template, etcd: etcdTemplate } : undefined;
  if (fromBackup === undefined) {
    if (versions === 'Backup' || templates) throw new UserError('Versions go back only with --from-backup.');
    return { request: { versions }, lines: [] };
  }
  const key = { namespace, name: options.cluster };
  const [backup, cluster, stored] = await Promise.all([
    kube.get(ETCD_BACKUPS, { namespace, name: fromBackup }),
    kube.get(CLUSTERS, key),
    // Only a KubeadmControlPlane's earlier templates are in the record, and a person can name one instead.
    kube.get(CONFIG_MAPS, { namespace, name: recordName(key.name) }).catch(() => undefined),
  ]);
  if (!backup) throw new UserError(`There is no EtcdBackup "${fromBackup}" in namespace ${namespace}.`);
  const subject = { ...owners, cluster, record: readRecord(stored).record };
  const problem = problemWithVersions(subject, { versions, templates }, backup);
  if (problem !== undefined) throw new UserError(problem);

  const undos = undosFor(subject, { versions, templates }, backup);
  if (!undos) {
    if (templates) throw new UserError('A template is used only for a version that goes back, and none does.');
    const [wrote, runs] = [
      backup.status?.kubernetesVersion,
      ownerAfter(subject, 'controlPlane', undefined)?.spec.version,
    ];
    const stays = `The backup is of Kubernetes ${wrote}, and the cluster stays at ${runs}.`;
    const lines = isOlder(wrote ?? '', runs)
      ? [`${stays} To go back, pass --versions backup.`]
      : isOlder(runs ?? '', wrote)
        ? [stays]
        : [];
    return { request: { versions }, lines };
  }
  await requireTemplates(session, subject, undos);
  const { workerVersions } = await observeMachines(kube, { key, cluster, ...owners });
  const workers = describeNewerWorkers(workerVersions, undos.controlPlane?.to.version);
  const reapplied =
    isKubeadm(owners.controlPlane) && undos.controlPlane
      ? 'If a GitOps tool applies the KubeadmControlPlane, suspend it first, or it will upgrade the cluster again.'
      : 'If a GitOps tool applies the newer ones again, Quorate does not repeat the upgrade.';
  const lines: Line[] = [
    { text: 'This also undoes an upgrade. To keep the present versions, pass --versions current.', colour: 'bold' },
    ...describeUndos(undos),
    `Quorate sets the specs back when the restore ends. Make the same change in your manifests then. ${reapplied}`,
    ...(workers === undefined ? [] : [{ text: workers, colour: 'yellow' } as const]),
  ];
  // The request says what was confirmed, whatever the default would be by the time that a worker reads it.
  return { request: { versions: 'Backup', templates }, lines };
}

async function requireTemplates({ kube, namespace }: Session, subject: Subject, undos: Undos): Promise<void> {
  for (const [scope, flag] of [
    ['controlPlane', '--template'],
    ['etcd', '--etcd-template'],
  ] as const) {
    const [owner, undo] = [storedOwner(subject, scope), undos[scope]];
    if (!owner || !undo) continue;
    const { apiGroup, kind } = owner.spec.machineTemplate.spec.infrastructureRef;
    const exists = await resolveKind(kube, apiGroup, kind)
      .then((resource) => resource && kube.getMetadata(resource, { namespace, name: undo.to.template }))
      // The user may lack the right to read it. The workers check again before they change anything.
      .catch(() => true);
    if (exists) continue;
    throw new UserError(
      `The machine template ${undo.to.template} does not exist. Create it, or name another whose image runs ${undo.to.version} with ${flag}.`,
    );
  }
}
