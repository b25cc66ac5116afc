import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import type { EtcdWrite } from '../../model/clients.ts';
import { isRunning, type Contact } from '../../model/etcd.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { all, find } from '../../model/objects.ts';
import { serverOf, type State } from '../../model/state.ts';
import { etcdBehind } from '../../model/workload.ts';
import * as query from '../cluster/queries.ts';
import { recordIn, restoreIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import { checkNoRolloutUnderWay } from './kubeadm.ts';
import type { Memory } from './memory.ts';

/** What backups, restores and defragmentation promise. */

const NOT_DURING_DEFRAGMENTATION: EtcdWrite['verb'][] = ['add', 'promote', 'remove', 'defragment'];

export function* checkMaintenance(state: State, { verb, argument }: EtcdWrite, { etcd, self }: Contact): Findings {
  const busy = etcd.members.find((member) => member.busy && isRunning(state, member) && member !== self);
  if (busy && NOT_DURING_DEFRAGMENTATION.includes(verb)) {
    const record = recordIn(state);
    const isRecorded = [record?.etcd, record?.controlPlane].some((section) => section?.space?.busy?.member === busy.id);
    const message = `${verb} was sent while ${busy.name} was being defragmented`;
    yield [isRecorded ? 'defragments-alone' : 'forgotten-defragmentation', message];
  }
  if (verb === 'disarm' && etcd.members.some(({ id }) => argument === `CORRUPT ${id}`))
    yield ['corrupt-stays', 'CORRUPT was disarmed on a current member'];
  if (verb !== 'defragment' || etcd.alarms?.length) return;
  if (hasStackedKubeadm(state)) yield* checkNoRolloutUnderWay(state);
  const machines = query.machinesOf(state, query.memberRole(state));
  if (machines.length > etcd.members.length || etcd.members.some(({ learner }) => learner))
    yield ['defragments-alone', `${self.name} was defragmented during a rollout`];
}

/** Invariant 11. By the time that a restore destroys an API server, it must have all that it needs to make new ones. */
export function* checkRestoreCanFinish(state: State, memory: Memory, name: string): Findings {
  const restore = restoreIn(state);
  const machine = query.machineNamed(state, name);
  if (!restore || !machine || isDeleting(machine) || query.isTearingDown(state)) return;
  const isOld = query.annotationOf(machine, ANNOTATION.madeForRestore) !== String(restore.number);
  if (!isOld || !etcdBehind(state, serverOf(state, name))) return;
  const isStacked = query.memberRole(state) === 'cp';
  const source = find(state, ETCD_BACKUPS, restore.source?.backup ?? '')?.spec.stored?.path;
  const roles = restore.phase === 'switching' ? (['cp'] as const) : query.ROLES;
  const isTried = memory.triedRestore === restore.number || find(state, ETCD_RESTORES, restore.name)?.spec.destroyFirst;
  const [missing] = [
    ...roles.flatMap((role) => (hasTemplate(state, role) ? [] : `a template for ${role}`)),
    ...(['ca', 'sa', 'proxy', isStacked ? 'etcd' : 'managed-etcd'] as const).filter(
      (purpose) => !query.secretFor(state, purpose),
    ),
    ...(isStacked && !state.bucket?.some(({ path }) => path === source) ? ['its backup'] : []),
    ...(isStacked && !isTried ? ['a new machine that has restored its backup'] : []),
  ];
  if (missing) yield ['can-finish', `${name} served, and was destroyed for a restore that lacks ${missing}`];
}

/** Either the spec's template exists, or that of the last spec that worked. */
function hasTemplate(state: State, role: query.Role): boolean {
  const owner = query.present(query.objectOf(state, role), `the ${role} object`);
  const working = query.annotationOf(owner, ANNOTATION.workingSpec);
  const specs = [owner.spec, ...(working ? [JSON.parse(working) as typeof owner.spec] : [])];
  return specs.some(({ machineTemplate: { spec } }) =>
    find(state, spec.infrastructureRef, spec.infrastructureRef.name),
  );
}

export function* checkServingEtcds(before: State, after: State): Findings {
  const serving = query.servingEtcds(after);
  if (serving.length > 1) yield ['one-etcd-serves', 'API servers answer from two etcd clusters'];
  const restored = serving.find((etcd) => etcd.unread && !query.servingEtcds(before).some(({ id }) => id === etcd.id));
  const restore = restored && restoreIn(after);
  if (!restored || restore?.phase !== 'switching') return;
  const old = after.etcds.find(({ id }) => id === restore.replaces.clusterId);
  const reached = query.present(old, 'the etcd that the restore replaces').revision ?? 1;
  const { restoredFrom = 0, revision = 1 } = restored;
  if (find(after, ETCD_RESTORES, restore.name)?.spec.from.member && restoredFrom < reached)
    yield ['keeps-writes', `a member's data was restored at ${restoredFrom}, and it had reached ${reached}`];
  if (revision <= reached) yield ['keeps-writes', 'the revision went back'];
}

export function* checkLastBackup(before: State, after: State): Findings {
  const hasBackup = (state: State): boolean =>
    all(state, ETCD_BACKUPS).some(({ spec }) => state.bucket?.some(({ path }) => path === spec.stored?.path));
  if (hasBackup(before) && !hasBackup(after)) yield ['keeps-last-backup', 'the last backup was removed'];
}
