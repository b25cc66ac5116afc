import type { VerifiedBackup } from '../../../lib/backup/api.ts';
import type { Unreadable } from '../../../tools/sandbox/verify/contents.ts';
import type { Copy } from '../../../tools/sandbox/verify/verify.ts';
import { bytes, counted, relativeAndUtc } from '../../dashboard/page/format.js';
import { table, type Line } from './terminal.ts';

/** What `quorate backup verify` found. It has only `path` and `damage` if the backup could not be restored at all. */
export interface Verification {
  path: string;
  damage?: string;
  backup?: VerifiedBackup;
  /** How far the log of changes was applied. */
  point?: { time: string; revision: number; kubernetesVersion?: string };
  /** The names of the Secrets with CAs and the service-account key that the backup holds. */
  keys?: string[];
  /** What a recovery needs and the backup lacks. */
  missing?: string[];
  copy?: Copy;
}

const EXAMPLES = 3;
const REASONS: Record<Unreadable['reason'], string> = {
  Encrypted: "encrypted at rest, so the restored API servers need the cluster's EncryptionConfiguration",
  NotServed: 'not checked, because this API server does not serve their API',
  Damaged: "damaged: the API server can't decode them",
};

export function verificationText({ path, damage, backup, point, keys = [], missing = [], copy }: Verification): Line[] {
  const conclusion: Line =
    damage === undefined
      ? { text: 'The backup can be restored.', colour: 'green' }
      : { text: `The backup is damaged: ${damage}.`, colour: 'red' };
  if (!backup || !copy) return [conclusion];
  const { readBy, nodes, resources, namespaces } = copy;
  const total = Object.values(resources).reduce((sum, count) => sum + count, 0);
  const facts = [
    ['Backup:', path],
    ['Cluster:', backup.cluster],
    ['Taken:', relativeAndUtc(backup.takenAt, Date.now())],
    ...(point ? [['Replayed to:', point.time]] : []),
    ['Revision:', String(point?.revision ?? copy.revision)],
    ['Size:', bytes(backup.sizeBytes)],
    ['etcd:', `${backup.etcdVersion}, read by ${readBy.etcd}`],
    [
      'Kubernetes:',
      `${point?.kubernetesVersion ?? backup.kubernetesVersion ?? 'not recorded'}, read by ${readBy.kubernetes ?? 'no API server'}`,
    ],
    ['Keys:', keys.join(', ') || "none, so the backup alone can't bring the cluster back"],
    ...missing.map((sentence) => ['Missing:', sentence]),
    ['Contents:', `${counted(total, 'Kubernetes object')}, and ${counted(copy.otherKeys, 'other key')}`],
  ];
  const nodeRows = nodes.map(({ name, controlPlane, kubeletVersion = '-', ready }) => [
    name,
    controlPlane ? 'control-plane' : 'worker',
    kubeletVersion,
    ready ? 'yes' : 'no',
  ]);
  const sections = [
    table(facts),
    section(['RESOURCE', 'OBJECTS'], Object.entries(resources)),
    section(['NAMESPACE', 'OBJECTS'], Object.entries(namespaces)),
    section(['NODE', 'ROLE', 'VERSION', 'WAS READY'], nodeRows),
    unreadableText(copy.unreadable),
  ];
  return [...sections.flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])), conclusion];
}

function section(head: string[], rows: (string | number)[][]): Line[] {
  return rows.length === 0 ? [] : table([head, ...rows.map((row) => row.map(String))]);
}

function unreadableText(all: Unreadable[]): Line[] {
  const groups = Map.groupBy(all, ({ resource, reason, detail }) => `${resource} ${reason} ${detail}`);
  return [...groups.values()].map((same): Line => {
    const [{ resource, reason, detail }] = same as [Unreadable];
    const names = same.slice(0, EXAMPLES).map(({ namespace, name }) => (namespace ? `${namespace}/${name}` : name));
    const which = [...names, ...(same.length > EXAMPLES ? [`and ${same.length - EXAMPLES} more`] : [])].join(', ');
    const text = `These ${resource} are ${REASONS[reason]}${detail ? `: ${detail}` : ''}. ${which}`;
    return { text, colour: reason === 'Damaged' ? 'red' : 'yellow' };
  });
}
