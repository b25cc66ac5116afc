import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { World } from '../../observe/world.ts';
import { alarms, relieveAlarms } from '../care/alarms.ts';
import { membersExpired } from '../care/certificates.ts';
import { defragment, defragmenting } from '../care/defragmentation.ts';
import { rolloutFrozen } from '../care/freeze.ts';
import type { Verdict } from '../decision.ts';
import { climb, markUpToDate, syncMachines } from '../shared/climb.ts';
import { afterPending } from '../shared/pending.ts';
import { ownTemplate, paused, prepare } from '../shared/preliminaries.ts';
import { membershipInDoubt } from '../shared/quorum.ts';
import { watchOver } from '../shared/repair.ts';
import { tearDown } from '../shared/teardown.ts';
import { noteWorkingSpec } from '../shared/working-spec.ts';
import { awaitConfirmation, copyAuthority } from './adopting.ts';
import { distrustsCa, found, rememberEtcd, secrets, unused, usedByControlPlane } from './founding.ts';
import { addLearner, createMachine, promote } from './joining.ts';
import { placeholderNodes } from './moving.ts';
import {
  announceComplete,
  announceUpgrading,
  fillEndpoints,
  markRetiring,
  publish,
  rewind,
  unpublishDead,
} from './publishing.ts';
import { isCrowdedOut, restore, succeed } from './restoring.ts';
import { removeLeavers, repairMembers, retire } from './retiring.ts';
import { etcdRoster, type EtcdRoster } from './roster.ts';

/** Most urgent first. An upgrade, a change of size and a repair all take this one path. */
const RUNGS = [
  relieveAlarms, //      frees space under NOSPACE, when nothing can be written
  succeed, //            in a restore: hands over to the new etcd, then destroys the old
  announceUpgrading, //  says that new endpoints are on their way, which holds the control plane
  announceComplete, //   says that no API server uses the retiring members any more
  unpublishDead, //      takes a dead member out of the endpoints
  placeholderNodes, //   lets `clusterctl move` through, on request
  removeLeavers, //      moves leadership, removes the member of a deleted machine, lets the machine go
  repairMembers, //      deletes a dead machine
  rewind, //             takes back outdated endpoints that nobody uses yet
  markRetiring,
  promote, //            gives a learner that has caught up its vote
  addLearner, //         one at a time
  createMachine,
  publish, //            switches the endpoints, once all that will stay vote
  fillEndpoints, //      while the rollout is frozen, publishes the replacement of a dead member
  retire, //             deletes an old machine that nobody uses
  rolloutFrozen,
  (roster: EtcdRoster) => roster.hosts.map((host) => watchOver(roster, host)),
  alarms,
  ownTemplate,
  noteWorkingSpec,
  syncMachines,
  markUpToDate,
];

export function decideEtcd(world: World, owner: EtcdCluster, now: number): Verdict {
  const roster = etcdRoster({ world, scope: 'etcd', owner, now });
  const build = (): Verdict =>
    rememberEtcd(roster) ??
    secrets(roster) ??
    restore(roster) ??
    found(roster) ??
    defragmenting(roster) ??
    membersExpired(roster) ??
    membershipInDoubt(roster) ??
    climb(roster, RUNGS) ??
    defragment(roster);
  return (
    paused(roster) ??
    tearDown(roster, usedByControlPlane(roster)) ??
    unused(roster) ??
    awaitConfirmation(roster) ??
    prepare(roster) ??
    copyAuthority(roster) ??
    afterPending(roster, build, () => !secrets(roster) && !distrustsCa(roster) && !isCrowdedOut(roster))
  );
}
