import { isIP } from 'node:net';
import { chooseAddress, preferredNetworks } from '../../lib/api/member-network.ts';
import type { EtcdApi } from '../../lib/etcd/api.ts';
import { clientUrl, normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import {
  annotatedClusterId,
  isAdopting,
  isOfOldEtcd,
  type Access,
  type Membership,
  type Route,
} from '../model/etcd.ts';
import { hasForwarder } from '../model/forwarders.ts';
import type { MachineFacts, Workload, World } from '../model/world.ts';
import { NO_CONTACT, probeMembers, unanimousId, type Attempts, type Probe } from './probe-members.ts';
import { byRoutePorts, byStablePorts, podsWithForwarder, votersBehind } from './through-api.ts';
import type { ObservedSoFar } from './workload.ts';

type Known = ObservedSoFar & Pick<World, 'forwarders'>;
type Answer = Membership & { access: Access };

interface Dialler {
  now: number;
  dial: (route: Route) => EtcdApi;
}

/** Asks an EtcdCluster's members by the way that worked last, and by the other if that is not enough. */
export async function observeDedicatedMembers(
  dialler: Dialler,
  known: Known,
  observingWorkload: Promise<Workload>,
): Promise<Answer> {
  const last = known.etcd.access;
  const directly = async (): Promise<Answer> => ({ ...(await ask(dialler, known, urlsOf(known))), access: 'Direct' });
  const hasHadForwarders = known.machines.controlPlane.some(hasForwarder) || known.forwarders?.list?.clusterId;
  if (!hasHadForwarders && last === 'Direct') return directly();
  const throughApi = async (): Promise<Answer> => ({
    ...(await askThroughApi(dialler, known, await observingWorkload)),
    access: 'PortForward',
  });

  // A change to `Direct` waits for a route, so then Quorate keeps looking for one.
  const prefersApi = last === 'PortForward' && known.etcdCluster?.spec.endpointMode === 'Stable';
  const first = await (prefersApi ? throughApi() : directly());
  const missesSome = !prefersApi && first.members.some(({ seenByPeers }) => seenByPeers);
  if (isEnough(first) && !missesSome) return first;
  const second = await (prefersApi ? directly() : throughApi());
  const best = better(first, second);
  // A member may have started between the two attempts, and that is no reason to give up a route.
  if (last === 'Direct' && best === second) return better(await directly(), second);
  if (best.members.length > 0) return best;

  // A firewall may refuse, and a host of another network may have the same private address. So a failed dial says
  // something about a member only if that route has worked. A record that has never had endpoints can't tell.
  const [direct, forwarded] = prefersApi ? [second, first] : [first, second];
  const { endpoints, restore } = known.record.etcd;
  if (isAllRefusedAtOnce(known, direct, await observingWorkload)) return forwarded;
  return last === 'Direct' && (endpoints.length > 0 || restore) ? direct : { ...forwarded, access: last };
}

/**
 * API servers go on listening for a while after their etcd has stopped. So if they begin to refuse connections at the same
 * moment as all the members, that may be a firewall.
 */
function isAllRefusedAtOnce({ record, machines }: Known, { failures = {} }: Membership, workload: Workload): boolean {
  const { endpoints, restore, noQuorumSince } = record.etcd;
  if (workload.reachable || endpoints.length === 0 || restore || noQuorumSince !== undefined) return false;
  const servers = machines.controlPlane.filter(({ addresses }) => addresses.length > 0);
  return (
    servers.some(hasForwarder) &&
    servers.every(({ name }) => workload.refusing.includes(name)) &&
    endpoints.every((url) => failures[url] === 'refused')
  );
}

/** A member that serves a boot certificate or an expired one proves no quorum by any way. */
const isEnough = ({ hasQuorum, members }: Membership): boolean =>
  hasQuorum || members.some(({ booting, expired }) => booting || expired);

/** The second answer is taken only if more members gave it, and it does not lack a quorum that the first has. */
function better<T extends Membership>(first: T, second: T): T {
  const reached = ({ members }: Membership): number => members.filter(({ route }) => route).length;
  return reached(second) > reached(first) && (second.hasQuorum || !first.hasQuorum) ? second : first;
}

async function askThroughApi(dialler: Dialler, known: Known, workload: Workload): Promise<Membership> {
  const { record, machines, forwarders } = known;
  const pods = podsWithForwarder({ workload, machines });
  if (pods.length === 0) {
    const why = workload.reachable ? 'no control-plane machine with a forwarder has a Node' : workload.problem;
    const failures = Object.fromEntries(urlsOf(known).map((url) => [url, 'unreached'] as const));
    return { ...NO_CONTACT, failures, problem: `members are reached through the API, and ${why}` };
  }
  const failing = machines.etcd
    .filter(({ name }) => ['sick', 'unknown'].includes(record.etcd.timers[name]?.state ?? ''))
    .flatMap(({ addresses }) => addresses.map(clientUrl));
  // Each attempt costs a port-forward, so a machine that is still booting is left alone until it is a member.
  const urls = record.etcd.endpoints.length > 0 ? record.etcd.endpoints : urlsOf(known);
  const routed = await ask(dialler, known, urls, byRoutePorts(pods, forwarders?.list?.routes ?? {}, failing));
  if (isEnough(routed)) return routed;
  const clusterId = record.etcd.clusterId ?? annotatedClusterId(known);
  const used = clusterId === undefined ? urlsOf(known) : await votersBehind(pods, clusterId, dialler.dial);
  return better(routed, await ask(dialler, known, used, byStablePorts(pods)));
}

function ask(dialler: Dialler, known: Known, urls: string[], attempts?: Attempts): Promise<Membership> {
  const identify = (probes: Probe[]): string | undefined =>
    isAdopting(known) ? unanimousId(probes) : expectedId(known, probes);
  return probeMembers({
    ...dialler,
    routes: urls.map((url) => ({ url })),
    attempts,
    asksAboutLearners: true,
    identify,
  });
}

const currentMachines = (known: Known): MachineFacts[] =>
  known.machines.etcd.filter((machine) => !isOfOldEtcd(known, machine));

/** Every client URL at which a member is known to listen, or likely to. */
function urlsOf(known: Known): string[] {
  const endpoints = knownEndpoints(known);
  const likely = currentMachines(known).flatMap(({ addresses }) => likelyAddresses(known, endpoints, addresses));
  return [...endpoints, ...likely.map(clientUrl)];
}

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

function expectedId(known: Known, probes: Probe[]): string | undefined {
  const { record } = known;
  const recorded = record.etcd.clusterId ?? annotatedClusterId(known);
  if (recorded !== undefined) return recorded;
  // A first machine may come up just after Quorate has let it go. Its etcd is about to be destroyed, and must not be recorded.
  const candidates = currentMachines(known).filter(
    ({ name, deleting, hasHook }) => name === (record.etcd.founder ?? name) && (hasHook || !deleting),
  );
  // A boot certificate has no address, so it counts only if it names the Machine at whose address it is served.
  const isOf = ({ name, addresses }: MachineFacts, { route, report }: Probe): boolean =>
    'url' in route && addresses.map(clientUrl).includes(route.url) && (report?.certificate?.bootOf ?? name) === name;
  return unanimousId(probes.filter((probe) => candidates.some((machine) => isOf(machine, probe))));
}
