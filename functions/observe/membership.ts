import { etcdMode } from '../../lib/api/control-plane.ts';
import type { EtcdApi } from '../../lib/etcd/api.ts';
import { clientUrl, normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import type { Clients } from '../clients.ts';
import { isAdopting } from './adoption.ts';
import { holdsKeyPair, keyPairIn, type Vault } from './secrets.ts';
import { isSuperseded, stampedClusterId } from './succession.ts';
import { NO_CONTACT, survey, type Probe } from './survey.ts';
import { workloadAccess } from './workload.ts';
import type { MachineFacts, Membership, Route, World } from './world.ts';

type Known = Pick<World, 'controlPlane' | 'etcdCluster' | 'record' | 'machines'>;

export function dial(clients: Clients, known: Known, vault: Vault, route: Route): EtcdApi {
  const { controlPlane } = known;
  const stacked = controlPlane !== undefined && etcdMode(controlPlane.spec) === 'stacked';
  const authority = keyPairIn(stacked ? vault.etcd : (vault.adopted ?? vault['managed-etcd']));
  if ('url' in route) return clients.etcd(route.url, authority);
  return clients.forwardedEtcd(workloadAccess(known, vault), route.pod, authority);
}

export async function observeExternalEtcd(clients: Clients, known: Known, vault: Vault): Promise<Membership> {
  if (!known.etcdCluster || !holdsKeyPair(vault.adopted ?? vault['managed-etcd'])) return NO_CONTACT;
  // Until its members are published, only the spec may know where those with no Machine are.
  const named =
    known.record.etcd.endpoints.length === 0 && !known.record.etcd.restore
      ? known.etcdCluster.spec.adopt?.endpoints
      : undefined;
  const machines = known.machines.etcd.filter((machine) => !isSuperseded(known, machine));
  const addresses = machines.flatMap((machine) => machine.addresses.slice(0, 1));
  return survey({
    now: clients.now(),
    routes: [...known.record.etcd.endpoints, ...normalizeEndpoints(named ?? []), ...addresses.map(clientUrl)].map(
      (url) => ({ url }),
    ),
    dial: (route) => dial(clients, known, vault, route),
    identify: (probes) => (isAdopting(known) ? unanimous(probes) : expectedClusterId(known, machines, probes)),
  });
}

export async function observeStackedEtcd(
  clients: Clients,
  known: Known & Pick<World, 'workload'>,
  vault: Vault,
): Promise<Membership> {
  const { controlPlane, machines, workload, record } = known;
  if (!holdsKeyPair(vault.etcd)) return NO_CONTACT;
  const ask = (routes: Route[]): Promise<Membership> =>
    survey({
      now: clients.now(),
      routes,
      dial: (route) => dial(clients, known, vault, route),
      identify: (probes) => record.controlPlane.clusterId ?? unanimous(probes),
    });
  if (controlPlane?.spec.stackedEtcd?.access === 'Direct') {
    const addresses = machines.controlPlane.flatMap((machine) => machine.addresses.slice(0, 1));
    return ask(addresses.map((address) => ({ url: clientUrl(address) })));
  }
  if (workload.reachable) return ask(workload.nodes.map(({ name }) => ({ pod: `etcd-${name}` })));
  return { ...NO_CONTACT, trouble: `members are reached through the API, and ${workload.trouble}` };
}

function expectedClusterId(known: Known, machines: MachineFacts[], probes: Probe[]): string | undefined {
  const { record } = known;
  const recorded = record.etcd.clusterId ?? stampedClusterId(known);
  if (recorded !== undefined) return recorded;
  // A first machine may come up just after it was given up. Its cluster goes with it, and must not be remembered.
  const candidates = machines.filter(
    ({ name, deleting, hooked }) => name === (record.etcd.founder ?? name) && (hooked || !deleting),
  );
  const urls = candidates.flatMap(({ addresses }) => addresses.map((address) => clientUrl(address)));
  return unanimous(probes.filter(({ route }) => 'url' in route && urls.includes(route.url)));
}

function unanimous(probes: Probe[]): string | undefined {
  const ids = new Set(probes.flatMap(({ report }) => report?.clusterId ?? []));
  return ids.size === 1 ? [...ids][0] : undefined;
}
