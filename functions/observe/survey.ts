import { explain } from '../../lib/errors.ts';
import type { EtcdApi, ListedMember, MemberReport } from '../../lib/etcd/api.ts';
import { clientUrlOfPeer } from '../../lib/etcd/endpoints.ts';
import type { Member, Membership, Route } from './world.ts';

export interface Probe {
  route: Route;
  report?: MemberReport;
  inQuorum: boolean;
  /** No new client and no new peer would accept its certificate. */
  expired?: boolean;
  error?: string;
}

interface Plan {
  now: number;
  routes: Route[];
  dial(route: Route): EtcdApi;
  /** The ID of the cluster that is meant. Anything else that answers is some other etcd, and counts for nothing. */
  identify(probes: Probe[]): string | undefined;
}

export const NO_CONTACT: Membership = { quorate: false, members: [], alarms: [] };

const nameOf = (route: Route): string => ('url' in route ? route.url : route.pod);

/** Asks every route who is there, takes the member list from one that proves a quorum, and judges each member on it. */
export async function survey(plan: Plan): Promise<Membership> {
  const probes: Probe[] = [];
  const probeAll = async (routes: Route[]): Promise<void> => {
    const fresh = new Map(routes.map((route) => [nameOf(route), route]));
    for (const { route } of probes) fresh.delete(nameOf(route));
    probes.push(...(await Promise.all([...fresh.values()].map((route) => probe(plan, route)))));
  };
  await probeAll(plan.routes);
  const clusterId = plan.identify(probes);
  const answers = (): Probe[] => probes.filter(({ report }) => report && report.clusterId === clusterId);
  const trouble = (): string | undefined => troubleAmong(probes, clusterId);

  const sources = answers().filter(({ report }) => !report?.learner);
  for (const source of sources.toSorted((a, b) => trust(b) - trust(a))) {
    const listed = await plan
      .dial(source.route)
      .listMembers()
      .catch(() => undefined);
    if (!listed) continue;
    if ('url' in source.route) await probeAll(listed.map((member) => ({ url: endpointOf(member) })));
    // Only an answer that comes after the source's shows that a learner has reached what was committed then.
    for (const learner of answers().filter(({ report }) => report?.learner)) {
      Object.assign(learner, { report: undefined }, await probe(plan, learner.route));
    }
    const members = listed
      .map((member) => judge(member, answers(), source))
      .sort((a, b) => a.endpoint.localeCompare(b.endpoint));
    return { clusterId, quorate: source.inQuorum, members, alarms: source.report?.alarms ?? [], trouble: trouble() };
  }
  return { ...NO_CONTACT, trouble: trouble() };
}

async function probe(plan: Plan, route: Route): Promise<Probe> {
  const etcd = plan.dial(route);
  let report: MemberReport | undefined;
  try {
    report = await etcd.status();
    if ((report.expiresAt ?? Infinity) <= plan.now) return { route, report, inQuorum: false, expired: true };
    if (!report.learner) await etcd.proveQuorum();
    return { route, report, inQuorum: !report.learner };
  } catch (error) {
    return { route, report, inQuorum: false, error: explain(error) };
  }
}

function trust({ inQuorum, report }: Probe): number {
  return (inQuorum ? 2 : 0) + (report?.id === report?.leader ? 1 : 0);
}

function endpointOf(member: ListedMember): string {
  // One that was built by hand may advertise its loopback address too.
  const reachable = member.clientUrls.find((url) => !/\/\/(localhost|127\.0\.0\.1|\[::1\]):/.test(url));
  return reachable ?? member.clientUrls[0] ?? clientUrlOfPeer(member.peerUrls[0] ?? '');
}

function judge(member: ListedMember, answers: Probe[], source: Probe): Member {
  const endpoint = endpointOf(member);
  // When dialled, it has to answer where API servers would look for it.
  const answer = answers.find(
    ({ route, report }) => report?.id === member.id && ('pod' in route || route.url === endpoint),
  );
  const report = answer?.report;
  const follows = report?.leader !== undefined && report.leader === source.report?.leader;
  return {
    id: member.id,
    name: member.name,
    peerUrls: member.peerUrls,
    endpoint,
    route: answer?.route,
    learner: member.learner,
    leader: source.inQuorum && member.id === source.report?.leader,
    healthy: answer !== undefined && !answer.expired && (member.learner || answer.inQuorum),
    lag: follows ? Math.max(0, (source.report?.committedIndex ?? 0) - report.appliedIndex) : undefined,
    version: report?.version,
    data: report && { revision: report.revision, sizeBytes: report.sizeBytes, usedBytes: report.usedBytes },
    expiresAt: report?.expiresAt,
    expired: answer?.expired,
  };
}

/** The same words for the same trouble on every pass, so that status is not rewritten while it lasts. */
function troubleAmong(probes: Probe[], clusterId: string | undefined): string | undefined {
  const cause = ({ report, error, expired }: Probe): string | undefined => {
    if (report && report.clusterId !== clusterId) return `belongs to another etcd cluster, ${report.clusterId}`;
    if (expired) return 'serves a certificate that has expired';
    if (error === undefined) return undefined;
    if (report) return 'answers, but can reach no quorum';
    if (error.startsWith('port-forward: ')) return `can't be reached by ${error}`;
    if (/ECONNREFUSED/.test(error)) return 'refuses connections';
    return /certificate|ssl routines/i.test(error) ? 'fails the TLS handshake' : 'does not answer';
  };
  const lines = probes.flatMap((each) => (cause(each) === undefined ? [] : `${nameOf(each.route)} ${cause(each)}`));
  return lines.sort().join('; ') || undefined;
}
