import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES } from '../../lib/api/etcd-restore.ts';
import { ROLLOUT_POLICIES } from '../../lib/api/rollout-policy.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, CRDS, SECRETS } from '../../lib/kube/resources.ts';
import { SCOPES, type Decisions } from '../decide.ts';
import { progressTypeOf, STEP_FAILED } from '../model/conditions.ts';
import { isStep, WAIT_REASONS } from '../model/decision.ts';
import { requestsOf } from '../model/rotation.ts';
import type { Step } from '../model/step.ts';
import { ownerOf, reporterOf, type World } from '../model/world.ts';
import { definitionOf } from '../steps.ts';
import { EVERYTHING, type Dependencies, type Recalled } from './cached-reads.ts';

/** Which cached answers each kind of write depends on. Anything that is not named here is depended on. */

const ORDINARY_WAIT = /^(Machine(Booting|Joining|Deleting)|WaitingFor(Etcd|ControlPlane|Acknowledgement)|Soaking)$/;
const PROBLEMS: readonly string[] = [...WAIT_REASONS.filter((reason) => !ORDINARY_WAIT.test(reason)), STEP_FAILED];

/** Status, the Machines' conditions and the record's timers. */
export function dependenciesOfStatus(world: World, decisions: Decisions): Dependencies {
  return isOrdinaryProgress(world, decisions) ? (recalled) => !isBackground(world, recalled) : EVERYTHING;
}

export function dependenciesOfStep(step: Step, world: World, decisions: Decisions): Dependencies {
  const { dependsOn, claimed } = definitionOf(step);
  const wanted = dependsOn === 'machines' ? dependenciesOfStatus(world, decisions) : EVERYTHING;
  // These begin with a compare-and-swap on the record, which fails if the cached one is old.
  const swapsRecord = claimed === true || step.step === 'record-facts';
  return (recalled) => wanted(recalled) && !(swapsRecord && recalled.read.resource.kind === CONFIG_MAPS.kind);
}

/** A wait writes nothing. But if it rests on an old answer that nobody watches, nothing would end it. */
export const dependenciesOfWait: Dependencies = (recalled) =>
  !recalled.isWatched && !isAboutTemplate(recalled) && !findsNoPolicy(recalled);

/** A new RolloutPolicy ends no wait. */
const findsNoPolicy = ({ read, answer }: Recalled): boolean =>
  answer.length === 0 && read.resource.kind === ROLLOUT_POLICIES.kind;

/**
 * Machines are being worked on, and neither this decision nor the stored status tells of a problem. So a worker with an old
 * cache can't report a problem, take back another worker's report of one, or call the cluster settled.
 */
function isOrdinaryProgress(world: World, decisions: Decisions): boolean {
  const reasons = SCOPES.flatMap((scope) => {
    const [owner, decision] = [ownerOf(world, scope), decisions[scope]];
    const reporter = owner && reporterOf({ world, scope, owner });
    const shown = reporter && findCondition(reporter, progressTypeOf(reporter));
    return [shown?.reason, isStep(decision) ? undefined : decision?.wait];
  });
  return (
    world.etcd.hasQuorum &&
    world.workload.reachable &&
    !world.record.etcd.restore &&
    SCOPES.some((scope) => decisions[scope]) &&
    !reasons.some((reason) => PROBLEMS.includes(reason ?? ''))
  );
}

/** To miss a change to one of these is the same as if the change had been made a little later. */
function isBackground(world: World, recalled: Recalled): boolean {
  const { read, answer } = recalled;
  switch (read.resource.kind) {
    // etcd and the workload cluster have just accepted the credentials, and only a rotation changes the keys.
    case SECRETS.kind:
      return !Object.values(requestsOf(world, world.etcd.mode === 'stacked')).some(Boolean);
    case ETCD_BACKUPS.kind:
      return answer.length === 0 && !world.etcd.backup;
    case ETCD_RESTORES.kind:
    case ETCD_CLUSTERS.kind:
    case ETCD_MAINTENANCES.kind:
      return answer.length === 0;
    default:
      return isAboutTemplate(recalled);
  }
}

/** Cluster API's templates are immutable, so one that exists can only go. */
const isAboutTemplate = ({ read: { resource }, answer }: Recalled): boolean =>
  answer.length > 0 && (resource.kind.endsWith('Template') || resource.kind === CRDS.kind);
