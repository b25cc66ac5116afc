import { recordName } from '../../lib/api/names.ts';
import { readRecord, type Space } from '../../lib/api/record.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { socketAddress } from '../../lib/etcd/endpoints.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { keeperCase } from '../decide/care/keeper.ts';
import { paused } from '../decide/shared/preliminaries.ts';
import type { Case } from '../decide/shared/roster.ts';
import { dial } from '../observe/membership.ts';
import { observe } from '../observe/observe.ts';
import type { Clients } from '../clients.ts';
import { RecordStore } from '../record-store.ts';
import { againAfterRace } from './again.ts';

type Busy = NonNullable<Space['busy']>;

export async function runDefragmentation(clients: Clients, key: ClusterKey): Promise<void> {
  const observation = await observe(clients, key);
  const keeper = observation && keeperCase(observation.world, clients.now());
  if (!keeper || paused(keeper)) return;
  const { world, scope } = keeper;
  const busy = world.record[scope].space?.busy;
  const member = world.membership.members.find(({ id }) => id === busy?.member);
  // One that does not answer may be at it already, for a task that was cut off.
  if (!busy || !member?.healthy || !member.route) return;
  const etcd = dial(clients, world, observation.vault, member.route);
  if (busy.compactTo !== undefined) await etcd.compact(busy.compactTo);

  const renewed = { ...busy, since: clients.now() };
  if (!(await swap(clients, keeper, busy, renewed))) return;
  try {
    await etcd.defragment();
  } catch (error) {
    // If it was only the connection that broke, the member is still at it, and `decide` goes on waiting.
    const { host, port } = socketAddress(member.endpoint);
    const isStillAtIt = (await clients.probePort(host, port)) !== 'refused';
    if (!isStillAtIt) await swap(clients, keeper, renewed, undefined);
    throw error;
  }
  await swap(clients, keeper, renewed, undefined);
}

/** Gives whether the claim was still `expected`. */
function swap(clients: Clients, { world, scope }: Case, expected: Busy, next: Busy | undefined): Promise<boolean> {
  return againAfterRace(async () => {
    const stored = await clients.kube.get(CONFIG_MAPS, { ...world.key, name: recordName(world.key.name) });
    const { record } = readRecord(stored);
    const { space } = record[scope];
    if (space?.busy?.member !== expected.member || space.busy.since !== expected.since) return false;
    await new RecordStore(clients.kube, { ...world, record, recordMetadata: stored?.metadata }).update((changed) => {
      changed[scope].space = { ...space, busy: next };
    });
    return true;
  });
}
