import { isDeleting } from '../../../lib/kube/objects.ts';
import { votersIn } from '../../model/etcd.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { endpointAt, serverOf, type Server, type State } from '../../model/state.ts';
import * as query from '../cluster/queries.ts';
import { recordedEndpoints, restoreIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import { checkKeysOfBackup, checkServerCa } from './keys.ts';
import type { Memory } from './memory.ts';

/** How many machines there are, what they boot with, and when they are destroyed. */

export function* checkMachineCount(before: State, after: State, { peak }: Memory): Findings {
  for (const role of query.ROLES) {
    if (role === 'cp' && query.hasKubeadm(after)) continue;
    const count = query.machinesOf(after, role).length;
    const restores = [restoreIn(after), restoreIn(after)?.interrupted].filter(Boolean).length;
    const surge = query.objectOf(after, 'cp')?.spec.rollout?.strategy?.rollingUpdate?.maxSurge ?? 1;
    const limit =
      role === 'etcd'
        ? (2 + restores) * peak.etcd
        : peak.cp + Math.max(1, surge) + (query.memberRole(after) === 'cp' ? restores : 0);
    const grew = count > query.machinesOf(before, role).length;
    if (grew && count > limit) yield ['bounded', `there are ${count} ${role} machines, and the limit is ${limit}`];
  }
}

export function* checkNewEtcd(before: State, after: State, memory: Memory): Findings {
  if (after.etcds.at(-1)?.restoredFrom !== undefined) {
    if (memory.used && !memory.restoreRequested)
      yield ['restores-on-request', 'etcd was restored, and nobody had asked'];
  } else if (memory.used || before.etcds.some((etcd) => query.hasServer(after, etcd))) {
    yield ['one-bootstrap', 'a second etcd cluster was started'];
  }
}

export function* checkServers(before: State, after: State, memory: Memory): Findings {
  for (const added of after.servers.slice(before.servers.length)) {
    yield* checkServerCa(after, added, memory);
    yield* checkKeysOfBackup(after, added, memory);
  }
  for (const server of before.servers) {
    const now = serverOf(after, server.machine);
    if (!now)
      yield* query.isTearingDown(after) ? checkTeardown(after, server) : checkDestruction(after, server, memory);
    else if (now.runsApi && !server.runsApi) yield* checkNewApiServer(after, now);
  }
}

function* checkNewApiServer(state: State, server: Server): Findings {
  const machine = query.machineOf(state, server);
  // Quorate can't wait for a Machine that is being deleted, because a held KubeadmControlPlane never releases it.
  if (query.hasKubeadm(state) && isDeleting(machine)) return;
  const endpoints = query.present(server.endpoints, "an API server's list of endpoints").join();
  const message = `${server.machine} runs ${server.version} on ${endpoints}, unlike its Machine`;
  if (query.listedEndpoints(machine).join() !== endpoints) yield ['boots-as-recorded', message];
  if (machine.spec.version !== server.version)
    yield [query.hasKubeadm(state) ? 'kubeadm-changed-version' : 'boots-as-recorded', message];
}

function* checkTeardown(state: State, server: Server): Findings {
  const owner = query.objectOf(state, server.role);
  const earlier =
    server.role === 'etcd' && !query.hasKubeadm(state)
      ? query.serversOf(state, 'cp')[0]?.machine
      : query.machineNamed(state, 'worker') && 'a worker node';
  // A member that was replaced before the teardown began is not part of it.
  const isNeeded = server.role === 'cp' || recordedEndpoints(state).includes(endpointAt(server.address));
  if (earlier && isNeeded && owner && isDeleting(owner))
    yield ['teardown-order', `${server.machine} was destroyed before ${earlier}`];
}

function* checkDestruction(state: State, { machine, member }: Server, memory: Memory): Findings {
  const etcd = state.etcds.find(({ id }) => id === memory.used);
  if (!etcd || !votersIn(etcd).some(({ id }) => id === member?.id)) return;
  // A restore releases a Machine that a person has deleted without removing its member. Under a KubeadmControlPlane,
  // the restored Machine has no deletion hook while that control plane is paused.
  if ((restoreIn(state) || hasStackedKubeadm(state)) && memory.deletedByOthers?.includes(machine)) return;
  // The restore of a stacked etcd destroys that etcd first. `checkRestoreCanFinish` says when it may.
  if (query.memberRole(state) === 'cp' && memory.condemned?.includes(machine)) return;
  const check = memory.abandoned?.includes(machine) ? 'joined-after-release' : 'member-first';
  yield [check, `${machine} was destroyed while its member voted`];
}
