import type { ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { recordName } from '../../../../lib/api/names.ts';
import { readRecord, type Space } from '../../../../lib/api/record.ts';
import { socketAddress } from '../../../../lib/etcd/endpoints.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { explain } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { retryOnConflict } from '../../../effects/conflicts.ts';
import { RecordStore } from '../../../effects/record-store.ts';
import { pauseOf } from '../../../model/pool.ts';
import { ownerOf, type World } from '../../../model/world.ts';
import { dialMember } from '../../../observe/etcd.ts';
import { observe } from '../../../observe/observe.ts';
import { mayChangeMembers } from '../../maintenance/hold.ts';

type Busy = NonNullable<Space['busy']>;

export async function runDefragmentation(clients: Clients, key: ClusterKey): Promise<void> {
  const observation = await observe(clients, key);
  if (!observation) return;
  const { world } = observation;
  const { scope } = world.etcd;
  const owner = ownerOf(world, scope);
  if (!owner || pauseOf({ world, scope, owner, now: clients.now() }) || mayChangeMembers(owner)) return;
  const busy = world.record[scope].space?.busy;
  const member = world.etcd.members.find(({ id }) => id === busy?.member);
  // A member that does not answer may still be defragmenting for an earlier task that was cut off.
  if (!busy || !member?.healthy || !member.route) return;
  const etcd = dialMember(clients, world, observation.secrets, member.route);
  try {
    if (busy.compactTo !== undefined) await etcd.compact(busy.compactTo);
  } catch (error) {
    await swapClaim(clients, world, busy, busy, explain(error));
    throw error;
  }

  const renewed = { ...busy, since: clients.now() };
  if (!(await swapClaim(clients, world, busy, renewed))) return;
  try {
    await etcd.defragment();
  } catch (error) {
    // If it was only the connection that broke, the member is still defragmenting, and the rules go on waiting.
    const { host, port } = socketAddress(member.endpoint);
    const mayStillRun = 'via' in member.route || (await clients.probePort(host, port)) !== 'refused';
    await swapClaim(clients, world, renewed, mayStillRun ? renewed : undefined, explain(error));
    throw error;
  }
  await swapClaim(clients, world, renewed, undefined);
}

/** Replaces the claim if it is still `expected`, and gives whether it was. It notes an error with the member. */
function swapClaim(
  clients: Clients,
  world: World,
  expected: Busy,
  next: Busy | undefined,
  error?: string,
): Promise<boolean> {
  const { scope } = world.etcd;
  return retryOnConflict(async () => {
    const stored = await clients.kube.get(CONFIG_MAPS, { ...world.key, name: recordName(world.key.name) });
    const { record } = readRecord(stored);
    const { space } = record[scope];
    if (space?.busy?.member !== expected.member || space.busy.since !== expected.since) return false;
    await new RecordStore(clients.kube, { ...world, record, recordMetadata: stored?.metadata }).update((changed) => {
      const attempt = space.last[expected.member];
      const failed = attempt && error !== undefined && { [expected.member]: { ...attempt, error } };
      changed[scope].space = { ...space, busy: next, last: { ...space.last, ...failed } };
    });
    return true;
  });
}
