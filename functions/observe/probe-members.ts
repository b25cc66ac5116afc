import {
  EtcdDenial,
  EtcdHang,
  OTHER_MEMBER,
  type EtcdApi,
  type ListedMember,
  type MemberReport,
} from '../../lib/etcd/api.ts';
import { clientUrlOfPeer } from '../../lib/etcd/endpoints.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Forwarding, Member, Membership, ProbeFailure, Route } from '../model/etcd.ts';

export interface Probe {
  route: Route;
  report?: MemberReport;
  inQuorum: boolean;
  failure?: ProbeFailure;
  error?: string;
}

/** The ports that may lead to a client URL. Those of one group are tried at once, if no earlier group has led to it. */
export type Attempts = (url: string) => Forwarding[][];

interface ProbeOptions {
  now: number;
  routes: Route[];
  /** If it is given, no client URL is dialled directly. */
  attempts?: Attempts;
  asksAboutLearners?: boolean;
  dial(route: Route): EtcdApi;
  /** Gives the ID of the cluster that is meant. Answers from any other etcd are ignored. */
  identify(probes: Probe[]): string | undefined;
}

export const NO_CONTACT: Membership = { hasQuorum: false, members: [], alarms: [] };

const nameOf = (route: Route): string => ('url' in route ? route.url : route.pod);

/** Probes every route, and takes the member list from a member that proves a quorum, if there is one. */
export async function probeMembers(options: ProbeOptions): Promise<Membership> {
  const probes: Probe[] = [];
  const probeAll = async (routes: Route[]): Promise<void> => {
    const fresh = new Map(routes.map((route) => [nameOf(route), route]));
    for (const { route } of probes) fresh.delete(nameOf(route));
    probes.push(...(await Promise.all([...fresh.values()].map((route) => reach(options, route)))));
  };
  await probeAll(options.routes);
  const clusterId = options.identify(probes);
  const answers = (): Probe[] => probes.filter(({ report }) => report && report.clusterId === clusterId);
  const problem = (): Pick<Membership, 'failures' | 'problem'> => describeFailures(probes, clusterId);

  const sources = answers().filter(({ report }) => !report?.learner);
  for (const source of sources.toSorted((a, b) => preference(b) - preference(a))) {
    const listed = await options
      .dial(source.route)
      .listMembers()
      .catch(() => undefined);
    if (!listed) continue;
    if ('url' in source.route) await probeAll(listed.map((member) => ({ url: endpointOf(member) })));
    // Only an answer that comes after the source's shows that a learner has reached what was committed then.
    for (const learner of answers().filter(({ report }) => report?.learner)) {
      Object.assign(learner, { report: undefined }, await probe(options, learner.route));
    }
    const members = listed
      .map((member) => describeMember(member, answers(), source))
      .sort((a, b) => a.endpoint.localeCompare(b.endpoint));
    const alarms = source.report?.alarms ?? [];
    return {
      clusterId,
      hasQuorum: source.inQuorum,
      members: await askPeers(options, members, probes),
      alarms,
      ...problem(),
    };
  }
  return { ...NO_CONTACT, ...problem() };
}

/** A member that Quorate can't reach may be voting and serving all the same. The other members can tell. */
async function askPeers(options: ProbeOptions, members: Member[], probes: Probe[]): Promise<Member[]> {
  const hangs = ({ endpoint, name }: Member): boolean =>
    probes.some(({ route, failure }) => failure === 'hangs' && [endpoint, `etcd-${name}`].includes(nameOf(route)));
  // A learner has a name once it has started. Only an EtcdCluster's learners wait for Quorate to reach them.
  const mayRun = ({ learner, name }: Member): boolean =>
    !learner || (name !== '' && options.asksAboutLearners === true);
  const unreached = members.filter((member) => mayRun(member) && !member.route && !hangs(member));
  if (unreached.length === 0) return members;
  const voters = members.filter(({ healthy, learner }) => healthy && !learner);
  // Only the leader hears from all the others all the time.
  const leader = voters.find((voter) => voter.leader);
  const witnesses = (leader ? [leader] : voters).flatMap(({ route }) => route ?? []);
  const ids = unreached.map(({ id }) => id);
  const answers = await Promise.allSettled(witnesses.map((route) => options.dial(route).connectedPeers(ids)));
  const connected = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
  // Silence through a forwarder may be the forwarder's, so there it takes a peer's word to call a member unhealthy.
  const lacksEvidence = options.attempts !== undefined && answers.every(({ status }) => status === 'rejected');
  return members.map((member) => {
    if (connected.includes(member.id)) return { ...member, seenByPeers: true, unknown: true };
    return lacksEvidence && ids.includes(member.id) ? { ...member, unknown: true } : member;
  });
}

/** These may be the fault of the machine that a probe went through. The one that says most about the member is first. */
const INCONCLUSIVE: (ProbeFailure | undefined)[] = ['slow', 'hangs', 'untrusted', 'handshake', 'unreached', 'tunnel'];

async function reach(options: ProbeOptions, route: Route): Promise<Probe> {
  if (!options.attempts || !('url' in route)) return probe(options, route);
  const tried: Probe[] = [];
  for (const group of options.attempts(route.url)) {
    tried.push(...(await Promise.all(group.map((via) => probe(options, { ...route, via })))));
    if (tried.some(({ failure }) => !INCONCLUSIVE.includes(failure))) break;
  }
  const [best] = tried.sort((a, b) => INCONCLUSIVE.indexOf(a.failure) - INCONCLUSIVE.indexOf(b.failure));
  return best ?? { route, inQuorum: false, failure: 'unreached' };
}

async function probe(options: ProbeOptions, route: Route): Promise<Probe> {
  const etcd = options.dial(route);
  let report: MemberReport | undefined;
  try {
    report = await etcd.status();
    if (report.certificate?.bootOf !== undefined) return { route, report, inQuorum: false, failure: 'booting' };
    if ((report.expiresAt ?? Infinity) <= options.now) return { route, report, inQuorum: false, failure: 'expired' };
    if (!report.learner) await etcd.proveQuorum();
    return { route, report, inQuorum: !report.learner };
  } catch (error) {
    const failed = { route, inQuorum: false, error: explain(error) };
    if (!('via' in route)) return { ...failed, report, failure: failureOf(error, report) };
    // A port for which a forwarder has no rule refuses connections, just as a stopped member does.
    const cause = failed.error.includes(OTHER_MEMBER) ? 'silent' : failureOf(error, undefined);
    if (report && cause !== 'tunnel') return { ...failed, report, failure: failureOf(error, report) };
    return { ...failed, failure: cause === 'refused' || cause === 'silent' ? 'unreached' : cause };
  }
}

function failureOf(error: unknown, report: MemberReport | undefined): ProbeFailure {
  if (error instanceof EtcdDenial) return 'denied';
  if (report) return report.leader === undefined ? 'leaderless' : 'slow';
  if (error instanceof EtcdHang) return 'hangs';
  const text = explain(error);
  if (text.startsWith('port-forward: ')) return 'tunnel';
  if (/ECONNREFUSED/.test(text)) return 'refused';
  if (/UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|SELF_SIGNED|CERT_SIGNATURE_FAILURE|not signed by/.test(text))
    return 'untrusted';
  return /certificate|ssl routines/i.test(text) ? 'handshake' : 'silent';
}

export function unanimousId(probes: Probe[]): string | undefined {
  const ids = new Set(probes.flatMap(({ report }) => report?.clusterId ?? []));
  return ids.size === 1 ? [...ids][0] : undefined;
}

function preference({ inQuorum, report }: Probe): number {
  return (inQuorum ? 2 : 0) + (report?.id === report?.leader ? 1 : 0);
}

export function endpointOf(member: ListedMember): string {
  // A member that was set up by hand may advertise its loopback address too.
  const reachable = member.clientUrls.find((url) => !/\/\/(localhost|127\.0\.0\.1|\[::1\]):/.test(url));
  return reachable ?? member.clientUrls[0] ?? clientUrlOfPeer(member.peerUrls[0] ?? '');
}

function describeMember(member: ListedMember, answers: Probe[], source: Probe): Member {
  const endpoint = endpointOf(member);
  // A member that is dialled directly has to answer at the URL that API servers would use.
  const answer = answers.find(
    ({ route, report }) => report?.id === member.id && ('pod' in route || route.url === endpoint),
  );
  const report = answer?.report;
  const booting = answer?.failure === 'booting';
  const follows = report?.leader !== undefined && report.leader === source.report?.leader;
  return {
    id: member.id,
    name: member.name,
    peerUrls: member.peerUrls,
    endpoint,
    route: answer?.route,
    learner: member.learner,
    leader: source.inQuorum && member.id === source.report?.leader,
    healthy: answer !== undefined && answer.failure !== 'expired' && !booting && (member.learner || answer.inQuorum),
    lag: follows ? Math.max(0, (source.report?.committedIndex ?? 0) - report.appliedIndex) : undefined,
    version: report?.version,
    data: report && { revision: report.revision, sizeBytes: report.sizeBytes, usedBytes: report.usedBytes },
    expiresAt: booting ? undefined : report?.expiresAt,
    certificate: booting ? undefined : report?.certificate,
    booting: booting || undefined,
    expired: answer?.failure === 'expired' || undefined,
    isolated: (source.inQuorum && answer?.failure === 'leaderless') || undefined,
  };
}

const WORDS: Record<ProbeFailure, string> = {
  refused: 'refuses connections',
  silent: 'does not answer',
  tunnel: "can't be reached by",
  unreached: "does not answer through the control plane's machines",
  untrusted: 'serves a certificate from another CA',
  handshake: 'fails the TLS handshake',
  denied: 'denies Quorate access',
  hangs: 'accepts connections, but does not answer',
  leaderless: 'answers, but can reach no quorum',
  slow: 'follows a leader, but completes no read',
  booting: 'still serves its boot certificate',
  expired: 'serves a certificate that has expired',
  foreign: 'belongs to another etcd cluster,',
};

/** The text must not vary from one reconcile to the next, or status would be rewritten for as long as the problem lasts. */
function describeFailures(probes: Probe[], clusterId: string | undefined): Pick<Membership, 'failures' | 'problem'> {
  const failures: Record<string, ProbeFailure> = {};
  const lines: string[] = [];
  for (const { route, report, error, failure: own } of probes) {
    const failure = report && report.clusterId !== clusterId ? 'foreign' : own;
    if (failure === undefined) continue;
    const detail = failure === 'foreign' ? report?.clusterId : failure === 'tunnel' ? error : undefined;
    failures[nameOf(route)] = failure;
    lines.push([nameOf(route), WORDS[failure], detail].filter(Boolean).join(' '));
  }
  return lines.length === 0 ? {} : { failures, problem: lines.sort().join('; ') };
}
