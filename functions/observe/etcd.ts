import type { EtcdApi, MemberId } from '../../lib/etcd/api.ts';
import { CLIENT_PORT, clientUrl } from '../../lib/etcd/endpoints.ts';
import type { Secret } from '../../lib/kube/objects.ts';
import type { Clients } from '../clients.ts';
import { isOfOldEtcd, type Access, type EtcdLayout, type Membership, type Route } from '../model/etcd.ts';
import { isWaitingToStart } from '../model/restore-trial.ts';
import { hasKubeadmHook } from '../model/stand-in.ts';
import type { MachineFacts, Workload, World } from '../model/world.ts';
import { observeDedicatedMembers } from './dedicated-etcd.ts';
import { NO_CONTACT, probeMembers, unanimousId, type Probe } from './probe-members.ts';
import { holdsKeyPair, keyPairIn, type ClusterSecrets } from './secrets.ts';
import { workloadAccess, type ObservedSoFar } from './workload.ts';

export function dialMember(clients: Clients, known: ObservedSoFar, secrets: ClusterSecrets, route: Route): EtcdApi {
  const ca = keyPairIn(etcdCaIn(secrets, known.etcd));
  if ('pod' in route) return clients.forwardedEtcd(workloadAccess(known, secrets), { port: CLIENT_PORT, ...route }, ca);
  const { url, via } = route;
  if (!via) return clients.etcd(url, ca);
  const machines = known.machines.etcd.filter(({ addresses }) => addresses.map(clientUrl).includes(url));
  const member = { url, machines: machines.map(({ name }) => name) };
  return clients.forwardedEtcd(workloadAccess(known, secrets), { ...via, member }, ca);
}

export interface ReachedMember {
  id: MemberId;
  name: string;
  etcd: Pick<EtcdApi, 'metrics'>;
}

/** The members of an EtcdCluster that answered. A stacked member has a Node, so its own cluster can scrape it. */
export function membersWithoutNodes(clients: Clients, world: World, secrets: ClusterSecrets): ReachedMember[] {
  if (!world.etcd.pools.some(({ kind }) => kind === 'dedicated')) return [];
  return world.etcd.members.flatMap(({ id, name, route }) =>
    route ? { id, name, etcd: dialMember(clients, world, secrets, route) } : [],
  );
}

const etcdCaIn = (secrets: ClusterSecrets, { caSecret }: EtcdLayout): Secret | undefined =>
  (caSecret === 'managed-etcd' && secrets.adopted) || secrets[caSecret];

export async function observeMembers(
  clients: Clients,
  known: ObservedSoFar,
  secrets: ClusterSecrets,
  observingWorkload: Promise<Workload>,
): Promise<Membership & { access?: Access }> {
  const { etcd, record, machines } = known;
  const dialler = { now: clients.now(), dial: (route: Route) => dialMember(clients, known, secrets, route) };
  const ask = (routes: Route[], identify: (probes: Probe[]) => string | undefined): Promise<Membership> =>
    probeMembers({ ...dialler, now: clients.now(), routes, identify });
  const [pool] = etcd.pools;
  if (!pool || !holdsKeyPair(etcdCaIn(secrets, etcd))) return NO_CONTACT;
  if (pool.kind === 'dedicated') return observeDedicatedMembers(dialler, known, observingWorkload);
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
