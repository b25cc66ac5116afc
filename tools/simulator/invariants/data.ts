import { isRunning, votersIn } from '../../model/etcd.ts';
import { all, find } from '../../model/objects.ts';
import type { Write } from '../../model/clients.ts';
import { endpointAt, serverOf, type State } from '../../model/state.ts';
import { storageOf } from '../../model/workload.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import type { Finding } from './checks.ts';
import * as truth from '../cluster/queries.ts';

/** What backups, restores and defragmentation promise, judged on the model's own state. */

const MEMBERSHIP = ['add', 'promote', 'remove'];

export function* judgeCare(state: State, write: Write): Generator<Finding> {
  if (write.verb === 'delete' && write.kind === 'Machine') yield* judgeStop(state, write.name);
  if (write.to !== 'etcd' || !write.contact) return;
  const { etcd, self } = write.contact;
  const busy = etcd.members.find((member) => member.busy && isRunning(state, member) && member !== self);
  if (busy && [...MEMBERSHIP, 'defragment'].includes(write.verb)) {
    const { etcd: external, controlPlane } = truth.recordIn(state) ?? {};
    const known = [external, controlPlane].some((section) => section?.space?.busy?.member === busy.id);
    const message = `${write.verb} was sent while ${busy.name} was being defragmented`;
    yield [known ? 'defragments-alone' : 'forgotten-defragmentation', message];
  }
  if (write.verb === 'disarm' && etcd.members.some(({ id }) => write.argument === `CORRUPT ${id}`))
    yield ['corrupt-stays', 'CORRUPT was disarmed on a current member'];
  if (write.verb !== 'defragment' || etcd.alarms?.length) return;
  const role = truth.objectOf(state, 'etcd') ? 'etcd' : 'cp';
  if (truth.machinesOf(state, role).length > etcd.members.length || etcd.members.some(({ learner }) => learner))
    yield ['defragments-alone', `${self.name} was defragmented during a rollout`];
}

/** Invariant 11. A restore destroys the API servers, so all that it needs to make new ones has to be there by then. */
function* judgeStop(state: State, name: string): Generator<Finding> {
  const restore = truth.restoreIn(state);
  const machine = truth.machineNamed(state, name);
  const isOld = machine && truth.annotationOf(machine, ANNOTATION.madeForRestore) !== String(restore?.number);
  if (!restore || !isOld || truth.isTearingDown(state) || !storageOf(state, serverOf(state, name))) return;
  if (isDeleting(machine)) return;
  const hasTemplate = (role: truth.Role) => {
    const owner = truth.objectOf(state, role);
    const specs = [owner.spec, JSON.parse(truth.annotationOf(owner, ANNOTATION.workingSpec) ?? 'null') ?? owner.spec];
    return specs.some(({ machineTemplate: { spec } }) =>
      find(state, spec.infrastructureRef, spec.infrastructureRef.name),
    );
  };
  const [missing] = [
    ...(restore.phase === 'switching' ? ['cp'] : truth.ROLES).flatMap((role) =>
      hasTemplate(role) ? [] : `a template for ${role}`,
    ),
    ...['ca', 'sa', 'proxy', 'managed-etcd'].filter((purpose) => !find(state, SECRETS, `demo-${purpose}`)),
  ];
  if (missing) yield ['can-finish', `${name} served, and was destroyed for a restore that lacks ${missing}`];
}

export function* judgeServing(before: State, after: State): Generator<Finding> {
  const serving = truth.servingEtcds(after);
  if (serving.length > 1) yield ['never-together', 'API servers answer from two etcd clusters'];
  const [fresh] = serving.filter((etcd) => etcd.unread && !truth.servingEtcds(before).some(({ id }) => id === etcd.id));
  const restore = fresh && truth.restoreIn(after);
  if (restore?.phase !== 'switching') return;
  const old = after.etcds.find(({ id }) => id === restore.replaces.clusterId);
  const { spec } = all(after, ETCD_RESTORES).find(({ metadata }) => metadata.name === restore.name) ?? {};
  if (spec?.from.member && fresh.restoredFrom < (old.revision ?? 1))
    yield ['keeps-writes', `a member's data was restored at ${fresh.restoredFrom}, and it had reached ${old.revision}`];
  if (fresh.revision <= (old.revision ?? 1)) yield ['keeps-writes', 'the revision went back'];
}

export function* judgeShelf(before: State, after: State): Generator<Finding> {
  const counted = (state: State) =>
    all(state, ETCD_BACKUPS).filter(({ spec }) => state.bucket?.some(({ path }) => path === spec.stored?.path));
  if (counted(before).length > 0 && counted(after).length === 0)
    yield ['keeps-last-good', 'the last backup was removed'];
}

/** In a restore there are two clusters. The record may have no endpoints yet, but status always has one cluster's. */
export function* judgeRestoredEndpoints(before: State, after: State): Generator<Finding> {
  if (truth.reportedEndpoints(before).length > 0 && truth.reportedEndpoints(after).length === 0)
    yield ['never-empty', 'the published endpoints were emptied'];
  const endpoints = truth.recordedEndpoints(after);
  if (endpoints.join() === truth.recordedEndpoints(before).join() || !truth.recordIn(after)?.etcd.restore) return;
  const holdsAll = (etcd) =>
    endpoints.every((url) => votersIn(etcd).some(({ address }) => endpointAt(address) === url));
  if (!after.etcds.some(holdsAll)) yield ['published-voters', `${endpoints.join()} are not the voters of one cluster`];
}
