import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import type { World } from '../../observe/world.ts';
import { alarms, relieveAlarms } from '../care/alarms.ts';
import { membersExpired } from '../care/certificates.ts';
import { defragment, defragmenting } from '../care/defragmentation.ts';
import { rolloutFrozen } from '../care/freeze.ts';
import type { Verdict } from '../decision.ts';
import { climb, markUpToDate, syncMachines } from '../shared/climb.ts';
import { afterPending } from '../shared/pending.ts';
import { ownTemplate, paused, prepare } from '../shared/preliminaries.ts';
import { watchOver } from '../shared/repair.ts';
import { tearDown, usedByWorkers } from '../shared/teardown.ts';
import { noteWorkingSpec } from '../shared/working-spec.ts';
import { createEtcd, orUpdateEtcd } from './embedded-etcd.ts';
import { copyEndpoints, etcdMemberIsolated, etcdMissing, etcdNotServing, hold, liftHold } from './handshake.ts';
import { removeLeavers } from './members.ts';
import { awaitProviderIds, reportUnknownApiServers } from './nodes.ts';
import { duringRestore } from './restoring.ts';
import { abandonDrain, addMachine, discardBroken, discardMoved, removeMachine, repairServers } from './rollout.ts';
import { controlPlaneRoster, type ControlPlaneRoster } from './roster.ts';
import { awaitEtcdSecrets, rememberControlPlane, secrets, start, unclaimed, waitForEndpoint } from './starting.ts';
import { syncAddons, syncWorkload } from './workload.ts';

/** Most urgent first. */
const RUNGS = [
  relieveAlarms, //   stacked: frees space under NOSPACE, when nothing can be written
  hold, //            while new etcd endpoints are on their way
  etcdMemberIsolated,
  removeLeavers, //   stacked: moves leadership, removes the member of a drained machine, lets the machine go
  discardBroken, //   deletes an outdated machine that never came up
  discardMoved, //    stacked: deletes one whose member changed its address, since none can join beside it
  abandonDrain, //    lets a dead machine go undrained, when the API is down
  repairServers, //   deletes a dead machine
  copyEndpoints, //   from the EtcdCluster to the spec, which outdates every machine
  syncWorkload, //    kubeadm-config and RBAC, which a joining machine depends on
  liftHold,
  addMachine, //      one at a time
  removeMachine, //   one at a time, when all the others are healthy
  awaitProviderIds,
  reportUnknownApiServers,
  rolloutFrozen,
  (roster: ControlPlaneRoster) => roster.hosts.map((host) => watchOver(roster, host)),
  syncAddons, //      kube-proxy and CoreDNS, after the rollout
  alarms,
  ownTemplate,
  noteWorkingSpec,
  syncMachines,
  markUpToDate,
];

export function decideControlPlane(world: World, owner: ControlPlane, now: number): Verdict {
  const roster = controlPlaneRoster({ world, scope: 'controlPlane', owner, now });
  const run = (): Verdict =>
    start(roster) ??
    defragmenting(roster) ??
    membersExpired(roster) ??
    etcdNotServing(roster) ??
    climb(roster, RUNGS) ??
    defragment(roster);
  const build = (): Verdict =>
    rememberControlPlane(roster) ?? secrets(roster) ?? orUpdateEtcd(roster, duringRestore(roster) ?? run());
  return (
    paused(roster) ??
    tearDown(roster, usedByWorkers(roster)) ??
    unclaimed(roster) ??
    prepare(roster) ??
    waitForEndpoint(roster) ??
    createEtcd(roster) ??
    etcdMissing(roster) ??
    afterPending(roster, build, () => !secrets(roster) && !awaitEtcdSecrets(roster))
  );
}
