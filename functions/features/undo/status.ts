import type { EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { isUnderWay, nextRestore, sourceOf } from '../../model/restores.ts';
import { describeNewerWorkers, describeUndos, problemWithVersions, undosFor } from '../../model/undo.ts';
import type { World } from '../../model/world.ts';

const TYPE = 'UndoesUpgrade';

/** It is there from before the restore begins, and stays as it was once that has ended. */
export function undoCondition(world: World, request: EtcdRestore): ConditionState[] {
  const source = nextRestore(world)?.metadata.uid === request.metadata.uid ? sourceOf(world, request) : undefined;
  const isPossible = source && problemWithVersions(world, request.spec, source) === undefined;
  const planned = isPossible ? undosFor(world, request.spec, source) : undefined;
  const undos = isUnderWay(world, request) ? world.record.etcd.restore?.undo : planned;
  if (!undos) {
    const known = findCondition(request, TYPE);
    return known ? [{ type: TYPE, holds: true, reason: known.reason, message: known.message }] : [];
  }
  const workers = describeNewerWorkers(world.workerVersions, undos.controlPlane?.to.version);
  const message = [...describeUndos(undos), workers ?? []].flat().join(' ');
  return [{ type: TYPE, holds: true, reason: workers ? 'NewerWorkerNodes' : 'VersionsGoBack', message }];
}
