import { isIP } from 'node:net';
import { chooseAddress, preferredNetworks } from '../../lib/api/member-network.ts';
import type { EtcdApi } from '../../lib/etcd/api.ts';
import { clientUrl, normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import type { Secret } from '../../lib/kube/objects.ts';
import type { Clients } from '../clients.ts';
import {
  annotatedClusterId,
  isAdopting,
  isOfOldEtcd,
  type EtcdLayout,
  type Membership,
  type Route,
} from '../model/etcd.ts';
import { isWaitingToStart } from '../model/restore-trial.ts';
import { hasKubeadmHook } from '../model/stand-in.ts';
import type { MachineFacts, Workload } from '../model/world.ts';
import { NO_CONTACT, probeMembers, type Probe } from './probe-members.ts';
import { holdsKeyPair, keyPairIn, type ClusterSecrets } from './secrets.ts';
import { workloadAccess, type ObservedSoFar } from './workload.ts';

export function dialMember(clients: Clients, known: ObservedSoFar, secrets: ClusterSecrets, route: Route): EtcdApi {
  const ca = keyPairIn(etcdCaIn(secrets, known.etcd));
  if ('url' in route) return clients.etcd(route.url, ca);
  return clients.forwardedEtcd(workloadAccess(known, secrets), route.pod, ca);
}

const etcdCaIn = (secrets: ClusterSecrets, { caSecret }: EtcdLayout): Secret | undefined =>
  (caSecret === 'managed-etcd' && secrets.adopted) || secrets[caSecret];

export async function observeMembers(
  clients: Clients,
  known: ObservedSoFar,
  secrets: ClusterSecrets,
  observingWorkload: Promise<Workload>,
): Promise<Membership> {
  const { etcd, record, machines } = known;
  const ask = (routes: Route[], identify: (probes: Probe[]) => string | undefined): Promise<Membership> =>
    probeMembers({ now: clients.now(), routes, identify, dial: (route) => dialMember(clients, known, secrets, route) });
  const [pool] = etcd.pools;
  if (!pool || !holdsKeyPair(etcdCaIn(secrets, etcd))) return NO_CONTACT;
  if (pool.kind === 'dedicated') {
    const current = machines.etcd.filter((machine) => !isOfOldEtcd(known, machine));
    const endpoints = knownEndpoints(known);
    const likely = current.flatMap(({ addresses }) => likelyAddresses(known, endpoints, addresses));
    const routes = [...endpoints, ...likely.map(clientUrl)].map((url) => ({ url }));
    return ask(routes, (probes) => (isAdopting(known) ? unanimousId(probes) : expectedId(known, current, probes)));
  }
  const workload = await observingWorkload;
  // Until the last old machine is gone, a restore is concerned with the old etcd.
  const isOld = machines.controlPlane.some((machine) => isOfOldEtcd(known, machine));
  const expected = isOld ? record.etcd.restore?.replaces.clusterId : record.controlPlane.clusterId;
  const identify = (probes: Probe[]): string | undefined => expected ?? unanimousId(probes);
  if (etcd.access === 'Direct')
    return ask(routesTo(machines.controlPlane.filter((each) => !isWaitingToStart(each))), identify);
  if (workload.reachable)
    return ask(
      workload.nodes.map(({ name }) => ({ pod: `etcd-${name}` })),
      identify,
    );

  // Without a quorum the API server can't forward a port, so the members' own addresses are the only way that is left.
  const running = machines.controlPlane.filter(
    (each) =>
      record.controlPlane.timers[each.name]?.state !== 'joining' &&
      (!each.deleting || each.hasHook || hasKubeadmHook(each) || isOld),
  );
  const direct = record.controlPlane.initialized ? await ask(routesTo(running), identify) : NO_CONTACT;
  if (direct.members.length > 0) return direct;
  const tried = Object.entries(direct.failures ?? {});
  // Nothing shows that this route has ever worked. So a refusal may be a firewall's, unless the API's port refuses too.
  const refusing = routesTo(running.filter(({ name }) => workload.refusing.includes(name))).map(({ url }) => url);
  const failures = Object.fromEntries(
    tried.map(([url, how]) => [url, how === 'refused' && refusing.includes(url) ? how : 'silent'] as const),
  );
  const silence = tried.length > 0 ? ', and no member answers at port 2379 of its machine' : '';
  return { ...NO_CONTACT, failures, problem: `members are reached through the API, and ${workload.problem}${silence}` };
}

const routesTo = (machines: MachineFacts[]): { url: string }[] =>
  machines.flatMap(({ addresses }) => addresses.slice(0, 1).map((address) => ({ url: clientUrl(address) })));

/**
 * Where a machine's member may listen, apart from the known endpoints. The first machine chooses its own address, so
 * until an endpoint is known it could be any.
 */
function likelyAddresses({ etcdCluster }: ObservedSoFar, endpoints: string[], addresses: string[]): string[] {
  if (addresses.some((address) => endpoints.includes(clientUrl(address)))) return [];
  const networks = preferredNetworks(etcdCluster?.spec.memberNetwork, endpoints);
  const chosen = chooseAddress(addresses, networks);
  const likely = addresses.filter((address) => (endpoints.length > 0 ? address === chosen : isIP(address)));
  return likely.length > 0 ? likely : addresses.slice(0, 1);
}

/** Until the members of an adopted etcd are published, only the spec says where those without a Machine are. */
function knownEndpoints({ record: { etcd }, etcdCluster }: ObservedSoFar): string[] {
  if (etcd.endpoints.length > 0 || etcd.restore) return etcd.endpoints;
  return normalizeEndpoints(etcdCluster?.spec.adopt?.endpoints ?? []);
}

function expectedId(known: ObservedSoFar, machines: MachineFacts[], probes: Probe[]): string | undefined {
  const { record } = known;
  const recorded = record.etcd.clusterId ?? annotatedClusterId(known);
  if (recorded !== undefined) return recorded;
  // A first machine may come up just after Quorate has let it go. Its etcd is about to be destroyed, and must not be recorded.
  const candidates = machines.filter(
    ({ name, deleting, hasHook }) => name === (record.etcd.founder ?? name) && (hasHook || !deleting),
  );
  // A boot certificate has no address, so it counts only if it names the Machine at whose address it is served.
  const isOf = ({ name, addresses }: MachineFacts, { route, report }: Probe): boolean =>
    'url' in route && addresses.map(clientUrl).includes(route.url) && (report?.certificate?.bootOf ?? name) === name;
  return unanimousId(probes.filter((probe) => candidates.some((machine) => isOf(machine, probe))));
}

function unanimousId(probes: Probe[]): string | undefined {
  const ids = new Set(probes.flatMap(({ report }) => report?.clusterId ?? []));
  return ids.size === 1 ? [...ids][0] : undefined;
}
