import type { ChangeProgress } from '../../../../lib/api/change-progress.ts';
import type { ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { recordName } from '../../../../lib/api/names.ts';
import { readRecord, type LogRun } from '../../../../lib/api/record.ts';
import { copyChanges, openRun, type Source } from '../../../../lib/backup/changes/copy.ts';
import { ChangeLog, type Head } from '../../../../lib/backup/changes/log.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { explain } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { retryOnConflict } from '../../../effects/conflicts.ts';
import { RecordStore } from '../../../effects/record-store.ts';
import { clusterFolder, openStorage } from '../../../effects/storage.ts';
import { storageHash } from '../../../model/backups.ts';
import { maxTimeOf, snapshotsDuring } from '../../../model/change-log.ts';
import { memberBeingDefragmented } from '../../../model/etcd.ts';
import type { World } from '../../../model/world.ts';
import { dialMember } from '../../../observe/etcd.ts';
import { observe, type Observation } from '../../../observe/observe.ts';
import { isLogging, withRun } from '../change-log.ts';
import { backupContext } from '../rules.ts';
import { chooseMember, controlPlaneFacts } from './source.ts';

// Whatever has been copied by then is kept, and the next job goes on from there.
const TIMEOUT_MS = 10 * 60_000;

export interface Pace {
  /** Waits until it is time to ask etcd for its revision again, and gives whether the job is to go on. */
  next(): Promise<boolean>;
  report(progress: ChangeProgress, isNewRun?: boolean): Promise<void>;
}

/**
 * One job of the log of changes. It gives whether the cluster wants another. It starts from the head in the bucket, so it
 * may die at any point, or run twice at once. It writes to the management cluster only when a new run begins.
 */
export async function logChanges(clients: Clients, key: ClusterKey, pace: Pace): Promise<boolean> {
  const observation = await observe(clients, key);
  const context = observation && backupContext(observation.world, clients.now());
  const storage = context?.world.etcd.backup?.storage;
  if (!context || !storage || !isLogging(context)) return false;
  const { world } = context;
  const clusterId = world.record[world.etcd.scope].clusterId ?? '';
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const runOf = ({ run }: Head): LogRun => ({
    clusterId,
    storage: storageHash(storage),
    from: run.time,
    revision: run.revision,
  });
  let progress = world.changeProgress ?? { since: clients.now() };
  let runs = world.record.changeLog ?? [];

  async function note(head: Head, error: string | undefined): Promise<void> {
    const known = { ...world, changeProgress: progress };
    const isNewRun = withRun(known, runs, runOf(head)) !== undefined;
    if (isNewRun) runs = await recordRun(clients, known, runOf(head), head);
    progress = {
      since: progress.since,
      copied: { run: head.run.time, until: head.until, revision: head.last.revision },
      error,
    };
    await pace.report(progress, isNewRun);
  }

  try {
    const store = await openStorage(clients, key.namespace, storage);
    const log = new ChangeLog(store.objects, clusterFolder(storage, key.namespace, key.name), clusterId);
    const source = sourceOf(clients, observation);
    const head = await openRun(log, source, signal);
    await note(head, progress.error);
    const newest = snapshotsDuring(world, runOf(head)).at(-1);
    const snapshot = newest && { time: maxTimeOf(newest), revision: newest.status?.revision ?? 0 };
    const options = {
      next: () => pace.next(),
      snapshot,
      kubernetesVersion: controlPlaneFacts(world).kubernetesVersion,
    };
    await note(await copyChanges(log, head, source, options, signal), undefined);
    return true;
  } catch (error) {
    // Each attempt names another segment, and status must not change with that.
    await pace.report({ ...progress, error: explain(error).replace(/\d{8}T\d{9}Z[-\d]*/g, '*') });
    throw error;
  }
}

/** The member is chosen only when it is needed, so that status learns the end of the log even if etcd is down. */
function sourceOf(clients: Clients, { world, secrets }: Observation): Source {
  const members = world.etcd.members.filter(({ id }) => id !== memberBeingDefragmented(world));
  return {
    now: () => clients.now(),
    get etcd() {
      const { id, route } = chooseMember({ ...world.etcd, members });
      if (!route) throw new Error(`member ${id} does not answer`);
      return dialMember(clients, world, secrets, route);
    },
  };
}

function recordRun({ kube }: Clients, world: World, run: LogRun, { gap }: Head): Promise<LogRun[]> {
  return retryOnConflict(async () => {
    const stored = await kube.get(CONFIG_MAPS, { namespace: world.key.namespace, name: recordName(world.key.name) });
    const { record, problem } = readRecord(stored);
    if (!stored || problem !== undefined) throw new Error("the cluster's record can't be read");
    const runs = withRun(world, record.changeLog ?? [], run, gap);
    if (!runs) return record.changeLog ?? [];
    // A write to the record would make the worker that holds a claim lose it.
    if (record.etcd.pending || record.controlPlane.pending) throw new Error('a step of the cluster is in flight');
    const latest = { ...world, record, recordMetadata: stored.metadata };
    await new RecordStore(kube, latest).update((next) => void (next.changeLog = runs));
    return runs;
  });
}
