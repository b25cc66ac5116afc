import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { secretName } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { isBuiltFrom } from '../../build/working-spec.ts';
import { predatesRestore } from '../../observe/succession.ts';
import { listOf, wait, type Verdict, type Wait } from '../decision.ts';
import { isCopied } from '../etcd/restoring.ts';
import { paused } from '../shared/preliminaries.ts';
import { isHealthy, isNew } from '../shared/roster.ts';
import { destroy } from '../shared/teardown.ts';
import { copyEndpoints, etcdNotServing } from './handshake.ts';
import { ghostNodes } from './nodes.ts';
import type { ControlPlaneRoster } from './roster.ts';

/** Every old API server is gone before a new one is made, so the two etcd clusters never serve together. */
export function duringRestore(roster: ControlPlaneRoster): Verdict {
  const { world, owner, hosts } = roster;
  const { restore, endpoints } = world.record.etcd;
  if (!restore) return undefined;
  const waiting = wait('Restoring', `etcd is being restored by ${restore.name}.`);
  const stops = restore.phase === 'switching' || (restore.stopsFirst && restore.phase !== 'abandoned');
  if (!stops || !isCopied(world)) return waiting;
  const old = hosts.filter((host) => predatesRestore(world, host));
  if (old.length > 0)
    return (
      (old.some(({ deleting }) => !deleting) ? obstacleToFinishing(roster) : undefined) ??
      destroy(old) ??
      wait('Restoring', `Waiting for the old API servers to go: ${listOf(old)}.`)
    );
  if (restore.phase !== 'switching') return waiting;
  if (hosts.length === 0 && !sameEndpoints(specEndpoints(owner.spec), endpoints))
    return etcdNotServing(roster) ?? copyEndpoints(roster) ?? waiting;
  // A joiner's Node may appear before its Machine says that it is its own.
  const [ghost] = hosts.length > 0 && hosts.every(isHealthy) ? ghostNodes(world) : [];
  return ghost && { step: 'delete-node', node: ghost.name };
}

/** What the rest of the restore will need, and only a person could supply. The ControlPlane's own Secrets have been checked. */
function obstacleToFinishing(roster: ControlPlaneRoster): Wait | undefined {
  const { world, owner, hosts } = roster;
  const { etcdCluster, blueprints, secrets, record, key } = world;
  const pause = etcdCluster && paused({ ...roster, scope: 'etcd', owner: etcdCluster });
  const pausedMachine = hosts.find((host) => host.paused);
  // Quorate makes the other two again, unless they are somebody else's.
  const unusable = (['managed-etcd', 'etcd', 'apiserver-etcd-client'] as const).find((purpose) => {
    const secret = secrets[purpose];
    return purpose === 'managed-etcd' ? !secret || secret.fault : secret?.fault && !secret.ours;
  });
  const tried = hosts.filter((host) => isBuiltFrom(owner, host));
  const failed = tried.every(isNew) && world.workload.reachable && tried.find((host) => host.bootFailed || host.dead);
  const obstacle = [
    blueprints.controlPlane?.problem?.message,
    failed && `${failed.name} failed to boot, and no earlier spec of the ControlPlane can be used. Correct its spec.`,
    record.etcd.restore?.phase !== 'switching' && blueprints.etcd?.problem?.message,
    unusable && `The Secret ${secretName(key.name, unusable)} is missing, or can't be used.`,
    pause && `The EtcdCluster is paused. ${pause.message}`,
    pausedMachine && `The Machine ${pausedMachine.name} is paused.`,
  ].find(Boolean);
  return obstacle
    ? wait('RestoreBlocked', `The API servers stay until the restore can finish. ${obstacle}`, 2000)
    : undefined;
}
