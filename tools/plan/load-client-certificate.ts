import { clientReplacementTime } from '../../functions/model/client-certificate.ts';
import { describeMachine } from '../../functions/observe/machines.ts';
import { MACHINES, type Machine } from '../../lib/api/cluster-api.ts';
import { DEFAULT_LIFETIME_SECONDS } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION, recordName, secretName } from '../../lib/api/names.ts';
import { readRecord, RECORD_KEY } from '../../lib/api/record.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { amend, find, merged } from '../model/objects.ts';
import type { State } from '../model/state.ts';
import { isEtcdMachine, type Live } from './live.ts';

/**
 * The model's Secret gets a new client certificate for etcd. So an API server is given one that lasts as long, unless its
 * machine is due to be replaced for not having installed the real one. Then its own expires now.
 */
export function loadClientCertificate(state: State, live: Live, machine: Machine): void {
  const { key, controlPlane: owner, etcdCluster } = live;
  const loaded = find(state, MACHINES, machine.metadata.name);
  if (!owner || !etcdCluster || !loaded || isEtcdMachine(machine)) return;
  const secret = `Secret ${secretName(key.name, 'apiserver-etcd-client')}`;
  const shown = etcdCluster.status?.certificates?.find(({ name }) => name === secret);
  const expiresAt = Date.parse(shown?.expiresAt ?? '') || 0;
  const issuedAt = expiresAt - 1000 * (etcdCluster.spec.certificates?.lifetimeSeconds ?? DEFAULT_LIFETIME_SECONDS);
  const world = { secrets: { 'apiserver-etcd-client': { ours: true, owners: [], issuedAt, expiresAt } } };

  const { name, createdAt, etcdClientExpiresAt: given } = describeMachine(machine, owner);
  const stored = find(state, CONFIG_MAPS, recordName(key.name));
  const { record } = readRecord(stored);
  const timer = record.controlPlane.timers[name];
  const client = { createdAt, etcdClientExpiresAt: timer?.etcdClientExpiresAt ?? given };
  const isDue = clientReplacementTime({ world, owner }, client) <= state.now;
  const etcdClientExpiresAt = state.now + (isDue ? -1000 : 1000 * DEFAULT_LIFETIME_SECONDS);
  amend(state, loaded, {
    metadata: { annotations: { [ANNOTATION.etcdClientExpiry]: timestamp(etcdClientExpiresAt) } },
  });
  const updated = merged(record, { controlPlane: { timers: { [name]: { etcdClientExpiresAt } } } });
  if (stored && timer) amend(state, stored, { data: { [RECORD_KEY]: JSON.stringify(updated) } });
}
