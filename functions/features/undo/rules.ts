import { isDeepStrictEqual } from 'node:util';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { Undo, Versions } from '../../../lib/api/undo.ts';
import { kubernetesVersion } from '../../../lib/api/versions.ts';
import type { ApiServerPool } from '../../model/api-server-pool.ts';
import { isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isHealthy, pauseOf, type PoolContext } from '../../model/pool.ts';
import {
  describeVersions,
  isSameVersion,
  storedOwner,
  versionsOf,
  withoutUndoneUpgrade,
  withUndo,
} from '../../model/versions.ts';
import { workingSpecText } from '../../model/working-spec.ts';
import type { Owner, Scope, World } from '../../model/world.ts';

/**
 * A restore that undoes an upgrade builds its machines from the earlier versions, whatever the specs say. The specs change
 * only as its last step. So they never name a version that could join the newer cluster, and cancelling has nothing to
 * put back.
 */

export interface Revert {
  scope: Scope;
  stored: Owner;
  spec: Owner['spec'];
  annotations: Record<string, string | undefined>;
}

/** The objects that don't have the restore's versions yet, each with what it is to have. */
export function pendingReverts(world: World): Revert[] {
  return (['controlPlane', 'etcd'] as const).flatMap((scope) => {
    const [stored, undo] = [storedOwner(world, scope), world.record.etcd.restore?.undo?.[scope]];
    return (stored && undo && revertOf(scope, stored, undo)) ?? [];
  });
}

function revertOf(scope: Scope, stored: Owner, undo: Undo): Revert | undefined {
  const earlier = withUndo(stored, undo);
  if (isKubeadm(earlier))
    return earlier === stored ? undefined : { scope, stored, spec: earlier.spec, annotations: {} };
  // The annotations tell that this is done, because something else may write the newer versions again at once.
  const undone = describeVersions(undo.from);
  const isDone =
    stored.metadata.annotations?.[ANNOTATION.undoneUpgrade] === undone &&
    (earlier === stored || withoutUndoneUpgrade(stored));
  const annotations = { [ANNOTATION.undoneUpgrade]: undone, [ANNOTATION.workingSpec]: workingSpecText(earlier) };
  return isDone ? undefined : { scope, stored, spec: earlier.spec, annotations };
}

/** Without this, a missing template would be found only once the restore can no longer be cancelled. */
export function requireEarlierTemplates({ world }: PoolContext, below: () => Decision): Decision {
  const decision = below();
  if (!isStep(decision) || decision.step !== 'advance-restore') return decision;
  if (decision.to === 'abandoned' || decision.to === 'preparing') return decision;
  const [problem] = Object.values(world.earlierSpecs).flatMap(({ template }) => template.problem ?? []);
  if (!problem) return decision;
  const remedy = 'Or delete the EtcdRestore, and name another template in the spec.templates of a new one.';
  return wait('RestoreBlocked', `Machines of the earlier version can't be created. ${problem.message} ${remedy}`, 2000);
}

export function revertSpecsBeforeRestoreEnds(pool: PoolContext, below: () => Decision): Decision {
  const decision = below();
  if (!isStep(decision) || decision.step !== 'end-restore' || !decision.done) return decision;
  if (pendingReverts(pool.world).length === 0) return decision;
  const { controlPlane: owner } = pool.world;
  const pause = owner && pauseOf({ ...pool, scope: 'controlPlane', owner });
  if (!pause) return { step: 'revert-specs' };
  return wait('RestoreBlocked', `The ${owner.kind} is paused, so its versions can't be set back. ${pause.message}`);
}

export function reportUndoneUpgrade({ world, scope }: PoolContext): Wait | undefined {
  const stored = world.stored && storedOwner(world, scope);
  const running = stored && withoutUndoneUpgrade(stored);
  if (!running) return undefined;
  const [wanted, kept] = [stored, running].map((each) => describeVersions(versionsOf(each)));
  return wait(
    'UpgradeUndone',
    `A restore undid the upgrade to ${wanted}, so the machines stay as they are. Set the spec back to ${kept}, or ` +
      `remove the annotation ${ANNOTATION.undoneUpgrade} to upgrade again.`,
  );
}

/** A KubeadmControlPlane gets no annotation with its earlier specs, so the record has its last two sets of versions. */
export function kubeadmVersions({ world, machines }: ApiServerPool): Versions[] | undefined {
  const { controlPlane } = world;
  const known = world.record.controlPlane.kubeadmVersions;
  if (!isKubeadm(controlPlane) || world.record.etcd.restore) return known;
  const present = versionsOf(controlPlane);
  const { upToDateReplicas, observedGeneration } = controlPlane.status ?? {};
  const hasWorked =
    machines.length > 0 &&
    machines.every((each) => isHealthy(each) && each.version === kubernetesVersion(present.version)) &&
    (upToDateReplicas ?? machines.length) === machines.length &&
    (observedGeneration ?? Infinity) >= (controlPlane.metadata.generation ?? 0);
  if (!hasWorked || isDeepStrictEqual(known?.[0], present)) return known;
  return [present, ...(known ?? []).filter((each) => !isSameVersion(each, present))].slice(0, 2);
}
