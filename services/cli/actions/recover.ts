import { hasFailed, isVerified } from '../../../functions/model/backups.ts';
import { targetOf } from '../../../functions/model/change-log.ts';
import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import { formatKey, type ClusterKey } from '../../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { LATEST } from '../../../lib/api/fields.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { BadBackup, type VerifiedBackup } from '../../../lib/backup/api.ts';
import { findChain, logOf } from '../../../lib/backup/changes/point.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { timestamp, type KubeObject } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { readManifests } from '../../../lib/manifests/read.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { bytes, relativeAndUtc } from '../../dashboard/page/format.js';
import { print, printNote, serialize, type Line } from '../output/terminal.ts';
import { isConfirmed } from './confirm.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { poll, skipRepeats, type Waiting } from './poll.ts';
import { rolloutStatus } from './rollout-status.ts';
import { withSession, type Connection } from './session.ts';
import { openStorageFiles, type StorageOptions } from './storage-file.ts';
import { chooseBackup, storageDeadline } from './stored-backups.ts';
import { planRecovery, titleOf, type Recovery } from '../../../tools/recover/manifests.ts';
import { remainingWork } from '../../../tools/recover/remaining-work.ts';
import { placeObjects, type Placement } from '../../../tools/recover/target.ts';

/** Brings a cluster back in a management cluster that knows nothing of it, from its backups alone. */

interface Options extends Connection, StorageOptions, Waiting {
  cluster: string;
  to?: string;
  path?: string;
  filename?: string[];
  print?: boolean;
  showSecrets?: boolean;
  yes?: boolean;
}

type Exit = ExitOf<'recover'>;

export async function recover(options: Options): Promise<Exit> {
  if (options.showSecrets && !options.print) throw new UserError('--show-secrets goes only with --print.');
  const { recovery, summary } = await prepare(options);
  if (options.print) return printManifests(recovery, summary, options.showSecrets);
  const { key } = recovery;
  const deadline = options.timeout ? Date.now() + options.timeout : undefined;
  const waiting = (): Waiting => ({ wait: true, timeout: deadline && Math.max(1, deadline - Date.now()) });
  return withSession({ ...options, namespace: key.namespace }, async (session): Promise<Exit> => {
    const { kube } = session;
    if (!(await isAlreadyCreated(kube, key))) {
      const [first, rest] = await placeAll(kube, recovery);
      printNote([...summary, ...describePlacements([...first, ...rest]), ...warningsFor(recovery)]);
      if (!options.yes && !(await isConfirmed(key.name))) return EXIT.declined;
      await createAll(kube, first);
      const verification = options.wait ? await awaitVerification(kube, recovery.backup, waiting()) : EXIT.ok;
      if (verification !== EXIT.ok) return verification;
      await createAll(kube, rest);
    }
    if (!options.wait) return EXIT.ok;
    const ending = await rolloutStatus(session, { cluster: key.name, ...waiting() });
    if (ending === EXIT.ok) print(await remainingWork(kube, key));
    return ending;
  });
}

async function prepare(options: Options): Promise<{ recovery: Recovery; summary: Line[] }> {
  const given = await openStorageFiles(options);
  const written: KubeObject[] = [];
  for (const file of options.filename ?? []) written.push(...(await readManifests(file)));
  const { to: replayTo = LATEST } = options;
  const found = await chooseBackup(given, options, targetOf(replayTo));
  const { path, facts } = found;
  const log = logOf(given.store, path, facts.clusterId);
  const { point } = await findChain(log, facts, targetOf(replayTo), storageDeadline()).catch((error: unknown) => {
    throw error instanceof BadBackup ? new UserError(`${error.message}, with --to.`) : error;
  });
  const version = point.kubernetesVersion ?? facts.kubernetesVersion;
  const resources = await given.store.readResources(found.path, storageDeadline());
  const { storage, secrets: storageSecrets } = given;
  const recovery = planRecovery({ found, resources, written, storage, storageSecrets, replayTo, version });
  const summary = [
    { text: `Recovering ${formatKey(recovery.key)} from ${found.path}`, colour: 'bold' } as const,
    ...describeBackup(facts),
    `etcd returns to revision ${point.revision}, which it had ${relativeAndUtc(timestamp(point.time), Date.now())}. Later writes are lost.`,
    ...recovery.notes.map((text) => ({ text, colour: 'yellow' }) as const),
  ];
  return { recovery, summary };
}

function describeBackup({ takenAt, sizeBytes, kubernetesVersion, etcdVersion, hasKeys }: VerifiedBackup): Line[] {
  const versions = [kubernetesVersion && `Kubernetes ${kubernetesVersion}`, `etcd ${etcdVersion}`].filter(Boolean);
  return [
    `The snapshot has ${bytes(sizeBytes)}, and was taken ${relativeAndUtc(takenAt, Date.now())} from ${versions.join(' and ')}.`,
    hasKeys
      ? "Quorate takes the cluster's CAs and its service-account key from the backup."
      : "The backup holds no keys. No machine is created until the old cluster's Secrets are there.",
  ];
}

function printManifests(recovery: Recovery, summary: Line[], showSecrets = false): Exit {
  const all = [...recovery.storageSecrets, recovery.backup, ...recovery.objects];
  const hidden = showSecrets ? [] : all.filter(({ kind }) => kind === SECRETS.kind);
  const shown = all.filter((object) => !hidden.includes(object));
  process.stdout.write(shown.map((object) => serialize(object, 'yaml')).join('---\n'));
  printNote([
    ...summary,
    ...(hidden.length > 0 ? [`Left out, unless you pass --show-secrets: ${hidden.map(titleOf).join(', ')}.`] : []),
    'Nothing was changed. To recover with your edits, run this command with -f FILE in place of --print.',
  ]);
  return EXIT.ok;
}

/** The Cluster is created last. By now it may have taken backups of its own, so the newest says nothing about it. */
async function isAlreadyCreated(kube: KubeClient, key: ClusterKey): Promise<boolean> {
  const existing = await kube.getMetadata(CLUSTERS, key);
  if (!existing) return false;
  const source = existing.annotations?.[ANNOTATION.recoveredFrom];
  if (existing.deletionTimestamp !== undefined)
    throw new UserError(`The Cluster ${formatKey(key)} is being deleted. Wait until it is gone.`);
  if (source === undefined)
    throw new UserError(`The Cluster ${formatKey(key)} exists. To replace its data, use \`quorate restore\`.`);
  printNote([
    `An earlier run created ${formatKey(key)} from the EtcdBackup ${source}, so this one creates nothing.`,
    'Its data stays as it is. To go to another backup or time, use `quorate restore`.',
  ]);
  return true;
}

/** Gives what is needed to verify the backup, and then the rest. */
async function placeAll(kube: KubeClient, recovery: Recovery): Promise<[Placement[], Placement[]]> {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: recovery.key.namespace } };
  return [
    await placeObjects(kube, recovery, [namespace, ...recovery.storageSecrets, recovery.backup]),
    await placeObjects(kube, recovery, recovery.objects),
  ];
}

function describePlacements(placements: Placement[]): Line[] {
  const section = (heading: string, exists: boolean): Line[] => {
    const titles = placements.filter((each) => each.exists === exists).map(({ object }) => `  ${titleOf(object)}`);
    return titles.length > 0 ? [heading, ...titles] : [];
  };
  return [...section('These will be created:', false), ...section('These exist, and stay as they are:', true)];
}

function warningsFor({ cluster }: Recovery): Line[] {
  const { host, port } = cluster.spec?.controlPlaneEndpoint ?? {};
  return [
    { text: 'Make sure of this first:', colour: 'bold' },
    '  The old control-plane and etcd machines are destroyed, or two clusters with the same keys would run.',
    '  No other management cluster manages this cluster.',
    host
      ? `  ${host}:${port} will lead to the new machines. The worker nodes and the old kubeconfigs know only that address.`
      : '  The Cluster gets the endpoint that it had. The worker nodes and the old kubeconfigs know only that address.',
  ];
}

async function createAll(kube: KubeClient, placements: Placement[]): Promise<void> {
  for (const { object, resource, exists } of placements) {
    // A backup that failed in an earlier run is never read again by itself.
    const earlier =
      exists && object.kind === ETCD_BACKUPS.kind ? await kube.get(ETCD_BACKUPS, object.metadata) : undefined;
    if (earlier && hasFailed(earlier)) await kube.delete(ETCD_BACKUPS, earlier.metadata);
    else if (exists) continue;
    await kube.create(resource, object);
    print([`${titleOf(object)} created`]);
  }
}

async function awaitVerification(kube: KubeClient, { metadata }: EtcdBackup, { timeout }: Waiting): Promise<Exit> {
  const show = skipRepeats((text) => print([text]));
  for await (const backup of poll(() => kube.get(ETCD_BACKUPS, metadata), timeout)) {
    if (backup && isVerified(backup)) {
      show('The backup is verified.');
      return EXIT.ok;
    }
    const { phase, message } = backup?.status ?? {};
    if (!backup || hasFailed(backup)) {
      printNote([
        `The backup can't be used, so the cluster was not created: ${message ?? 'its EtcdBackup was deleted'}`,
        'Fix that and run this command again, or choose an earlier time with --to.',
      ]);
      return EXIT.unsuccessful;
    }
    show([phase ? 'A worker is verifying the backup.' : 'Waiting for a worker.', message].filter(Boolean).join(' '));
  }
  printNote(['The time ran out before the backup was verified. Run this command again to go on.']);
  return EXIT.timedOut;
}
