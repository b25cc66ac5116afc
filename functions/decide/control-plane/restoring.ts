import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { predatesRestore } from '../../observe/succession.ts';
import { listOf, wait, type Verdict } from '../decision.ts';
import { isCopied } from '../etcd/restoring.ts';
import { isHealthy } from '../shared/roster.ts';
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
    return destroy(old) ?? wait('Restoring', `Waiting for the old API servers to go: ${listOf(old)}.`);
  if (restore.phase !== 'switching') return waiting;
  if (hosts.length === 0 && !sameEndpoints(specEndpoints(owner.spec), endpoints))
    return etcdNotServing(roster) ?? copyEndpoints(roster) ?? waiting;
  // A joiner's Node may appear before its Machine says that it is its own.
  const [ghost] = hosts.length > 0 && hosts.every(isHealthy) ? ghostNodes(world) : [];
  return ghost && { step: 'delete-node', node: ghost.name };
}
