import { existsSync } from 'node:fs';
import { readStorageAccess } from '../../../functions/effects/storage.ts';
import { storedReplayOf } from '../../../functions/features/backup/effects/replay.ts';
import { storedKeys } from '../../../functions/features/backup/effects/stored-keys.ts';
import { byAge, isVerified } from '../../../functions/model/backups.ts';
import { maxTimeOf, targetOf } from '../../../functions/model/change-log.ts';
import { ETCD_BACKUPS, type EtcdBackup, type EtcdBackupStatus } from '../../../lib/api/etcd-backup.ts';
import { BadBackup, UnopenableBackup, type BackupStore, type VerifiedBackup } from '../../../lib/backup/api.ts';
import { findChain, logOf } from '../../../lib/backup/changes/point.ts';
import { replayScript } from '../../../lib/backup/changes/replay.ts';
import { openStore } from '../../../lib/backup/store.ts';
import { explain, UserError } from '../../../lib/process/errors.ts';
import type { ProgramOptions } from '../../../tools/sandbox/programs/options.ts';
import { print, printData, printNote, type Format } from '../output/terminal.ts';
import { verificationText, type Verification } from '../output/verification-text.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import type { Session } from './session.ts';
import { openStorageFiles, type StorageOptions } from './storage-file.ts';
import { chooseBackup } from './stored-backups.ts';

interface Options extends ProgramOptions {
  cluster: string;
  namespace?: string;
  name?: string;
  path?: string;
  to?: string;
  useMyIdentity?: boolean;
  output?: Format;
  /** What an EtcdBackup with `spec.replayTo` stands for. No flag sets this. */
  replayed?: EtcdBackupStatus;
}

type Exit = ExitOf<'backup verify'>;

const SANDBOX = new URL('../../../tools/sandbox', import.meta.url);
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];

export async function verifyBackup({ kube, namespace }: Session, options: Options): Promise<Exit> {
  const { cluster, name, to } = options;
  if (options.path !== undefined) throw new UserError('--path is a folder in a storage, so it needs --storage.');
  const all = await kube.list(ETCD_BACKUPS, { namespace });
  const own = all.filter(({ spec }) => spec.clusterName === cluster);
  const isEarlyEnough = (each: EtcdBackup): boolean =>
    isVerified(each) && each.spec.replayTo === undefined && (to === undefined || maxTimeOf(each) <= targetOf(to));
  const backup =
    name === undefined ? byAge(own.filter(isEarlyEnough)).at(-1) : own.find(({ metadata }) => metadata.name === name);
  if (!backup) {
    const meant = all.find(({ metadata }) => metadata.name === (name ?? cluster));
    const hint = meant
      ? `For the EtcdBackup of that name, run: quorate backup verify ${meant.spec.clusterName} --name ${meant.metadata.name}`
      : 'To look in a bucket, pass --storage FILE.';
    const what =
      name === undefined ? `verified backup${to === undefined ? '' : ` from before ${to}`}` : `EtcdBackup "${name}"`;
    throw new UserError(`The cluster ${cluster} has no ${what} in namespace ${namespace}. ${hint}`);
  }
  const { stored } = backup.spec;
  if (!stored) throw new UserError(`${name} holds no data: it is ${backup.status?.phase ?? 'not started'}.`);
  const access = await readStorageAccess(kube, namespace, stored.storage, options.useMyIdentity ? 'own' : undefined);
  const replayed = to === undefined ? storedReplayOf(backup) : undefined;
  return verify(openStore(access), stored.path, { ...options, to: to ?? backup.spec.replayTo, replayed });
}

export async function verifyStoredBackup(options: Options & StorageOptions): Promise<Exit> {
  if (options.name !== undefined) throw new UserError('With --storage, choose a backup by its --path, not by --name.');
  const given = await openStorageFiles(options);
  const { path, passedOver } = await chooseBackup(
    given,
    options,
    options.to === undefined ? Infinity : targetOf(options.to),
  ).catch((error: unknown) => {
    // A damaged manifest is reported like any other damage.
    if (error instanceof BadBackup && options.path !== undefined) return { path: options.path, passedOver: undefined };
    throw error;
  });
  // An older backup that is whole says nothing about the newest.
  return verify(given.store, passedOver ?? path, options);
}

async function verify(store: BackupStore, path: string, options: Options): Promise<Exit> {
  if (!existsSync(SANDBOX))
    throw new UserError("This command starts etcd and an API server, which the operator's image can't do.");
  // The signals are caught, so that the copy, which holds every Secret of the cluster, is removed first.
  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort();
  for (const name of SIGNALS) process.on(name, interrupt);
  let result: Verification;
  try {
    result = await examine(store, path, options, interrupted.signal);
  } catch (error) {
    if (interrupted.signal.aborted) throw new UserError('Interrupted. The copy of the data has been removed.');
    if (error instanceof UnopenableBackup) throw new UserError(`Nothing was verified, because ${error.message}.`);
    if (!(error instanceof BadBackup)) throw error;
    result = { path, damage: explain(error) };
  } finally {
    for (const name of SIGNALS) process.off(name, interrupt);
  }
  if (options.output) printData({ restorable: result.damage === undefined, ...result }, options.output);
  else print(verificationText(result));
  return result.damage === undefined ? EXIT.ok : EXIT.unsuccessful;
}

async function examine(store: BackupStore, path: string, options: Options, signal: AbortSignal): Promise<Verification> {
  const backup = await store.describe(path, signal);
  const resources = backup.hasKeys ? await store.readResources(path, signal) : undefined;
  const keys = Object.values(resources ? storedKeys(resources) : {}).flatMap((secret) => secret?.metadata.name ?? []);
  const { examineCopy } = await import('../../../tools/sandbox/verify/verify.ts');
  const { point, changes } = await changesFor(store, path, backup, options, signal);
  const data = { snapshot: store.readSnapshot(path, signal), changes };
  const facts = { ...backup, kubernetesVersion: point?.kubernetesVersion ?? backup.kubernetesVersion };
  const copy = await examineCopy(facts, data, { ...options, signal, onProgress: (text) => printNote([text]) });
  const damaged = copy.unreadable.filter(({ reason }) => reason === 'Damaged').length;
  const damage = damaged === 0 ? undefined : `the API server can't decode ${damaged} of its objects`;
  return { path, damage, backup, point, keys, missing: resources?.missing ?? [], copy };
}

/** Changes that were stored beside the snapshot are read from there, as in a restore. The log may have been cut since. */
async function changesFor(
  store: BackupStore,
  path: string,
  backup: VerifiedBackup,
  { to, replayed }: Options,
  signal: AbortSignal,
): Promise<{ point?: Verification['point']; changes?: AsyncIterable<Uint8Array> }> {
  if (replayed) {
    const { replay, takenAt: time = backup.takenAt, revision = backup.revision, kubernetesVersion } = replayed;
    return { point: { time, revision, kubernetesVersion }, changes: replay && store.readReplay(path, replay, signal) };
  }
  if (to === undefined) return {};
  const log = logOf(store, path, backup.clusterId);
  const chain = await findChain(log, backup, targetOf(to), signal);
  const point = { ...chain.point, time: new Date(chain.point.time).toISOString() };
  return { point, changes: chain.segments.length > 0 ? replayScript(log, chain, signal) : undefined };
}
