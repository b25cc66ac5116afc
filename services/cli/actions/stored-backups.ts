import { parseKey } from '../../../lib/api/cluster-key.ts';
import { locationOf } from '../../../lib/api/storage-location.ts';
import type { ListedBackup, VerifiedBackup } from '../../../lib/backup/api.ts';
import { parseTime } from '../../../lib/kube/objects.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { bytes, relativeAndUtc } from '../../dashboard/page/format.js';
import { print, printData, printNote, table, type Format } from '../output/terminal.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { describeStorage, openStorageFiles, type GivenStorage, type StorageOptions } from './storage-file.ts';

/** Finds backups in a storage, with no EtcdBackup to name them. */

export interface FoundBackup {
  path: string;
  facts: VerifiedBackup;
}

interface Selection {
  cluster?: string;
  namespace?: string;
}

export const storageDeadline = (): AbortSignal => AbortSignal.timeout(10 * 60_000);

/** Newest first. Those that can't be read come last, and are selected by their path: `namespace/cluster/name/attempt`. */
async function findBackups(
  { storage, store }: GivenStorage,
  { cluster, namespace }: Selection,
): Promise<ListedBackup[]> {
  const listed = await store.list(locationOf(storage).prefix, storageDeadline());
  return listed
    .filter(({ path, facts }) => {
      const [ownNamespace, ownCluster] = facts ? facts.cluster.split('/') : path.split('/').slice(-4);
      return ownNamespace === (namespace ?? ownNamespace) && ownCluster === (cluster ?? ownCluster);
    })
    .toReversed()
    .toSorted((a, b) => (b.facts?.takenAt ?? '').localeCompare(a.facts?.takenAt ?? ''));
}

/** Quorate names a backup's folder after the time at which it was taken. This is `NaN` for any other name. */
const timeInPath = (path: string): number =>
  parseTime(/\/\d{8}T\d{6}Z-\d+$/.exec(path)?.[0].replace(/.(....)(..)(..)T(..)(..)(..).*/, '$1-$2-$3T$4:$5:$6Z'));

/**
 * The backup at `path`, or else the cluster's newest. With `notAfter`, it is the newest that holds no later write.
 * `passedOver` is the path of one that can't be read, and that might otherwise have been chosen.
 */
export async function chooseBackup(
  given: GivenStorage,
  { path, ...selection }: Selection & { cluster: string; path?: string },
  notAfter = Infinity,
): Promise<FoundBackup & { passedOver?: string }> {
  const { cluster, namespace } = selection;
  if (path !== undefined) {
    const facts = await given.store.describe(path, storageDeadline());
    const key = parseKey(facts.cluster);
    if (key.name !== cluster || key.namespace !== (namespace ?? key.namespace))
      throw new UserError(`The backup at ${path} is of another cluster, ${facts.cluster}.`);
    return { path: path.replace(/\/$/, ''), facts };
  }
  const listed = await findBackups(given, selection);
  const readable = listed.filter((each) => each.facts !== undefined);
  const unreadable = listed.flatMap(({ problem }) => problem ?? []);
  const why = `${unreadable.length} of its backups can't be read. For example, ${unreadable[0]}.`;
  if (readable.length === 0) {
    const hint = unreadable.length > 0 ? why : '`quorate backup list --storage FILE` lists what is there.';
    const name = namespace === undefined ? cluster : `${namespace}/${cluster}`;
    throw new UserError(`There is no usable backup of ${name} in ${describeStorage(given.storage)}. ${hint}`);
  }
  const clusters = [...new Set(readable.map(({ facts }) => facts.cluster))].sort();
  if (clusters.length > 1)
    throw new UserError(`Several clusters have that name: ${clusters.join(', ')}. Choose one with --namespace.`);
  if (unreadable.length > 0) printNote([{ text: `A newer backup may be passed over: ${why}`, colour: 'yellow' }]);
  const chosen = readable.find(({ facts }) => Date.parse(facts.maxTime ?? facts.takenAt) <= notAfter);
  if (chosen) {
    const isRuledOut = (time: number): boolean => time < Date.parse(chosen.facts.takenAt) || time > notAfter;
    return { ...chosen, passedOver: listed.find((each) => !each.facts && !isRuledOut(timeInPath(each.path)))?.path };
  }
  throw new UserError(`No backup of ${cluster} is that old. The oldest is from ${readable.at(-1)?.facts.takenAt}.`);
}

export async function listStoredBackups(
  options: Selection & StorageOptions & { output?: Format },
): Promise<ExitOf<'backup list'>> {
  const given = await openStorageFiles(options);
  const listed = await findBackups(given, options);
  const head = ['CLUSTER', 'TAKEN', 'KUBERNETES', 'ETCD', 'SIZE', 'KEYS', 'PATH'];
  const rows = listed.flatMap(({ path, facts }) => (facts ? [rowOf({ path, facts })] : []));
  if (options.output) {
    printData({ items: listed.map(({ facts, ...rest }) => ({ ...rest, ...facts })) }, options.output);
    return EXIT.ok;
  }
  if (rows.length > 0) print(table([head, ...rows]));
  if (listed.length === 0) printNote([`No backups were found in ${describeStorage(given.storage)}.`]);
  printNote(listed.flatMap(({ problem }) => (problem === undefined ? [] : `Not listed: ${problem}.`)));
  return EXIT.ok;
}

function rowOf({ path, facts }: FoundBackup): string[] {
  const { cluster, takenAt, kubernetesVersion = '-', etcdVersion, sizeBytes, hasKeys } = facts;
  const taken = relativeAndUtc(takenAt, Date.now());
  return [cluster, taken, kubernetesVersion, etcdVersion, bytes(sizeBytes), hasKeys ? 'yes' : 'no', path];
}
