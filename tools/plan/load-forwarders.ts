import { RecordStore } from '../../functions/effects/record-store.ts';
import { forwarderSteps } from '../../functions/features/forwarders/steps.ts';
import { wantedList } from '../../functions/model/member-list.ts';
import { observe } from '../../functions/observe/observe.ts';
import { acknowledgementMessage, memberListMessage } from '../../lib/etcd/member-list.ts';
import { roleName } from '../../lib/etcd/messages.ts';
import { modelClients } from '../model/clients.ts';
import { changeEtcd } from '../model/etcd.ts';
import { startForwarder } from '../model/forwarder.ts';
import { changeServer, hasStableEndpoints, type State } from '../model/state.ts';
import type { Live } from './live.ts';

/**
 * A plan reads neither the forwarders' Secret nor etcd. So the model gets the list that Quorate would write for the stored
 * spec, and every forwarder has it. Those that status names have yet to acknowledge it.
 */
export async function loadForwarders(state: State, { key, etcdCluster: owner }: Live): Promise<void> {
  const clients = modelClients(state);
  const seen = owner && (await observe(clients, key));
  const wanted = seen && wantedList(seen.world);
  if (!wanted) return;
  const list = { number: seen.world.record.etcd.listDelivery?.number ?? 1, ...wanted };
  const record = new RecordStore(clients.kube, seen.world);
  await forwarderSteps['write-member-list'].run({ list }, { ...seen, clients, scope: 'etcd', owner, record });

  const servers = state.servers.filter(({ endpoints }) => hasStableEndpoints(endpoints));
  for (const server of servers) changeServer(state, server, { forwarder: startForwarder(list) });
  const behind = owner.status?.unacknowledgedMachines ?? [];
  const acknowledgements = state.nodes
    .filter(({ machine }) => !behind.includes(machine) && servers.some((server) => server.machine === machine))
    .map(({ name }) => acknowledgementMessage(name, list));
  const [etcd] = state.etcds;
  if (etcd) changeEtcd(state, etcd, { roles: [memberListMessage(list), ...acknowledgements].map(roleName) });
}
