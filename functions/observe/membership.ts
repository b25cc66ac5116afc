import { ANNOTATION } from '../../lib/api/names.ts';
import { explain } from '../../lib/errors.ts';
import type { EtcdApi, ListedMember, MemberReport } from '../../lib/etcd/api.ts';
import { clientUrl, clientUrlOfPeer } from '../../lib/etcd/endpoints.ts';
import { isKeyPair } from '../../lib/pki/certificates.ts';
import type { Ports } from '../ports.ts';
import { keyPairIn, type Vault } from './secrets.ts';
import type { Member, Membership, World } from './world.ts';

type Known = Pick<World, 'etcdCluster' | 'record' | 'machines'>;

interface Probe {
  endpoint: string;
  report?: MemberReport;
  inQuorum: boolean;
  error?: string;
}

const NO_CONTACT: Membership = { quorate: false, members: [], alarms: [] };

/** Asks every machine who it is, takes the member list from one that proves a quorum, and judges each member on it. */
export async function observeMembership(ports: Ports, known: Known, vault: Vault): Promise<Membership> {
  const authority = keyPairIn(vault['managed-etcd']);
  if (!known.etcdCluster || !isKeyPair(authority)) return NO_CONTACT;
  const dial = (endpoint: string): EtcdApi => ports.etcd(endpoint, authority);
  const probes: Probe[] = [];
  const probeAll = async (endpoints: string[]): Promise<void> => {
    const fresh = new Set(endpoints).difference(new Set(probes.map(({ endpoint }) => endpoint)));
    probes.push(...(await Promise.all([...fresh].map((endpoint) => probe(dial(endpoint), endpoint)))));
  };

  const addresses = known.machines.etcd.flatMap((machine) => machine.addresses.slice(0, 1));
  await probeAll([...known.record.etcd.endpoints, ...addresses.map(clientUrl)]);
  const clusterId = expectedClusterId(known, probes);
  const ofThisCluster = (): Probe[] =>
    probes.filter(({ report }) => report !== undefined && report.clusterId === clusterId);

  const sources = ofThisCluster().filter(({ report }) => !report?.learner);
  for (const source of sources.toSorted((a, b) => trust(b) - trust(a))) {
    const listed = await dial(source.endpoint)
      .listMembers()
      .catch(() => undefined);
    if (!listed) continue;
    await probeAll(listed.map(endpointOf));
    const members = listed
      .map((member) => judge(member, ofThisCluster(), source))
      .sort((a, b) => a.endpoint.localeCompare(b.endpoint));
    const sick = members.filter((member) => !member.healthy && !member.learner);
    const trouble = troubleAmong(
      probes.filter(({ endpoint }) => sick.some((member) => member.endpoint === endpoint)),
      clusterId,
    );
    return { clusterId, quorate: source.inQuorum, members, alarms: source.report?.alarms ?? [], trouble };
  }
  return { ...NO_CONTACT, trouble: troubleAmong(probes, clusterId) };
}

async function probe(etcd: EtcdApi, endpoint: string): Promise<Probe> {
  let report: MemberReport | undefined;
  try {
    report = await etcd.status();
    if (!report.learner) await etcd.proveQuorum();
    return { endpoint, report, inQuorum: !report.learner };
  } catch (error) {
    return { endpoint, report, inQuorum: false, error: explain(error) };
  }
}

/** Anything else that answers on a member's address is some other etcd, and counts for nothing. */
function expectedClusterId({ etcdCluster, record, machines }: Known, probes: Probe[]): string | undefined {
  const recorded = record.etcd.clusterId ?? etcdCluster?.metadata.annotations?.[ANNOTATION.etcdClusterId];
  if (recorded !== undefined) return recorded;
  const founder = machines.etcd.find(({ name }) => name === record.etcd.founder);
  const witnesses = probes.filter(
    ({ endpoint }) => record.etcd.founder === undefined || founder?.addresses.map(clientUrl).includes(endpoint),
  );
  const ids = new Set(witnesses.flatMap(({ report }) => report?.clusterId ?? []));
  return ids.size === 1 ? [...ids][0] : undefined;
}

function trust({ inQuorum, report }: Probe): number {
  return (inQuorum ? 2 : 0) + (report?.id === report?.leader ? 1 : 0);
}

function endpointOf(member: ListedMember): string {
  return member.clientUrls[0] ?? clientUrlOfPeer(member.peerUrls[0] ?? '');
}

function judge(member: ListedMember, answers: Probe[], source: Probe): Member {
  const endpoint = endpointOf(member);
  // It has to answer where API servers would look for it.
  const { report, inQuorum = false } =
    answers.find((answer) => answer.endpoint === endpoint && answer.report?.id === member.id) ?? {};
  return {
    id: member.id,
    name: member.name,
    peerUrls: member.peerUrls,
    endpoint,
    learner: member.learner,
    leader: source.inQuorum && member.id === source.report?.leader,
    healthy: member.learner ? report !== undefined : inQuorum,
    lag: report && Math.max(0, (source.report?.committedIndex ?? 0) - report.appliedIndex),
    version: report?.version,
  };
}

/** The same words for the same trouble on every pass, so that status is not rewritten while it lasts. */
function troubleAmong(probes: Probe[], clusterId: string | undefined): string | undefined {
  const cause = ({ report, error = '' }: Probe): string => {
    if (report && clusterId !== undefined && report.clusterId !== clusterId)
      return `belongs to another etcd cluster, ${report.clusterId}`;
    if (report) return 'answers, but can reach no quorum';
    if (/ECONNREFUSED/.test(error)) return 'refuses connections';
    return /certificate|ssl|tls/i.test(error) ? 'fails the TLS handshake' : 'does not answer';
  };
  return (
    probes
      .map((each) => `${each.endpoint} ${cause(each)}`)
      .sort()
      .join('; ') || undefined
  );
}
