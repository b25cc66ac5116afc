import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { bytes, relativeAndUtc } from '../../dashboard/page/format.js';
import { print, printData, printNote, table, type Format } from '../output/terminal.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import type { Session } from './session.ts';

interface Options {
  cluster?: string;
  allNamespaces?: boolean;
  output?: Format;
}

/** Lists backups, newest first. The cluster need not exist, since its backups outlive it. */
export async function listBackups(session: Session, options: Options): Promise<ExitOf<'backup list'>> {
  const { cluster, allNamespaces, output } = options;
  const namespace = allNamespaces ? undefined : session.namespace;
  const items = (await session.kube.list(ETCD_BACKUPS, { namespace }))
    .filter(({ spec }) => cluster === undefined || spec.clusterName === cluster)
    .sort((a, b) => timeOf(b).localeCompare(timeOf(a)));
  const head = ['NAMESPACE', 'NAME', 'CLUSTER', 'PHASE', 'TAKEN', 'SIZE', 'REVISION', 'TRIGGER', 'MESSAGE'];
  const where = namespace === undefined ? 'any namespace' : `namespace ${namespace}`;
  if (output) printData({ items }, output);
  else if (items.length === 0) printNote([`No backups${cluster ? ` of ${cluster}` : ''} in ${where}.`]);
  else print(table([head, ...items.map(rowOf)].map((row) => row.slice(allNamespaces ? 0 : 1))));
  return EXIT.ok;
}

const timeOf = ({ metadata, status }: EtcdBackup): string => status?.takenAt ?? metadata.creationTimestamp ?? '';

function rowOf({ metadata, spec, status = {} }: EtcdBackup): string[] {
  const { phase = 'Pending', takenAt, sizeBytes, revision, message = '' } = status;
  return [
    metadata.namespace ?? '',
    metadata.name,
    spec.clusterName,
    phase,
    takenAt === undefined ? '-' : relativeAndUtc(takenAt, Date.now()),
    sizeBytes === undefined ? '-' : bytes(sizeBytes),
    String(revision ?? '-'),
    metadata.labels?.[LABEL.trigger] ?? 'manual',
    message,
  ];
}
