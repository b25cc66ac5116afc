import type { ApiServerView, ClusterView, MemberView } from '../../../functions/view/cluster-view.ts';
import type { OwnerView, RotationView, State, WaitView } from '../../../functions/view/cluster-view.ts';
import { table, type Colour, type Line, type Span } from './terminal.ts';
import type { RecoveryChoice, RestorableRange } from '../../../lib/api/maintenance.ts';
import { bytes, counted, relative, relativeAndUtc, timeRange } from '../../dashboard/page/format.js';

const COLOURS: Record<State, Colour> = {
  Down: 'red',
  Stale: 'yellow',
  Blocked: 'red',
  Degraded: 'yellow',
  Warning: 'yellow',
  Paused: 'cyan',
  Waiting: 'cyan',
  Working: 'cyan',
  Settled: 'green',
};
const NONE = '-';
const INDENT = '  ';

const stateOf = ({ state }: ClusterView): Span => ({ text: state, colour: COLOURS[state] });
const red = (text: string): Span => ({ text, colour: 'red' });

export function listLines(views: ClusterView[], withNamespace: boolean, now: number): Line[] {
  const machines = (owner?: OwnerView): string | undefined =>
    owner && `${owner.ready}/${owner.desired} ${owner.version}`;
  const rows = views.map((view): Span[] => {
    const { controlPlane, etcd, mode, quorum, lastBackup, waits, warnings } = view;
    const [cause] = [...waits, ...warnings];
    return [
      view.namespace,
      view.name,
      stateOf(view),
      machines(controlPlane) ?? NONE,
      machines(etcd) ?? (mode === 'managed' ? NONE : mode),
      quorum ? (quorum.tolerates < 0 ? red('no quorum') : String(quorum.tolerates)) : NONE,
      lastBackup ? relative(lastBackup.takenAt, now) : NONE,
      view.stale ? `${view.stale.reason} (checked ${relative(view.stale.since, now)})` : (cause?.reason ?? NONE),
    ];
  });
  const head = ['NAMESPACE', 'NAME', 'STATE', 'API SERVERS', 'ETCD', 'TOLERATES', 'BACKUP', 'REASON'];
  return table([head, ...rows].map((row) => row.slice(withNamespace ? 0 : 1)));
}

export function clusterLines(view: ClusterView, now: number): Line[] {
  const { namespace, name, summary, waits, warnings } = view;
  const isRepeated = [...waits, ...warnings].some(({ message }) => message === summary);
  const since = (time?: string): string => (time === undefined ? '' : `, began ${relativeAndUtc(time, now)}`);
  const waitLines = (wait: WaitView): Line[] => [
    `${wait.kind} ${wait.name}: ${wait.reason}${since(wait.since)}`,
    ...(wait.message ? [`${INDENT}${wait.message}`] : []),
    ...(wait.remedy ? [`${INDENT}What to do: ${wait.remedy}`] : []),
  ];
  return [
    [
      { text: `${namespace}/${name}`, colour: 'bold' },
      ': ',
      stateOf(view),
      summary && !isRepeated ? `. ${summary}` : '',
    ],
    ...section('Now', waits.flatMap(waitLines)),
    ...section(
      'Warnings',
      warnings.flatMap((it) => [`${it.kind} ${it.name}: ${it.reason}${since(it.since)}`, `${INDENT}${it.message}`]),
    ),
    ...section('Rotations', table(view.rotations.map((each) => [`${each.title}:`, describeRotation(each)]))),
    ...section('Ways to recover, best first', recoveryLines(view)),
    ...section(
      view.stale ? `Overview, as of ${relative(view.stale.since, now)}` : 'Overview',
      table(overview(view, now)),
    ),
    ...section('etcd members', memberLines(view)),
    ...section('API servers', serverLines(view)),
  ];
}

function section(title: string, lines: Line[]): Line[] {
  return lines.length === 0 ? [] : ['', { text: title, colour: 'bold' }, ...lines.map((line) => [INDENT, line].flat())];
}

export function describeRotation({ generation, phase, phases, waitingFor }: RotationView): string {
  if (phase === 'Complete') return `complete, at generation ${generation}`;
  if (phase === 'Pending') return 'Pending, not started yet';
  const direction = phases.includes('DropNew') ? ' of taking it back' : '';
  const machines = waitingFor ? `. Still to be replaced: ${waitingFor.join(', ')}` : '';
  return `${phase}, phase ${phases.indexOf(phase) + 1} of ${phases.length}${direction}${machines}`;
}

function recoveryLines({ namespace, name, recovery }: ClusterView): string[] {
  return (recovery?.choices ?? []).flatMap((choice) => [
    `quorate restore ${name} -n ${namespace} ${flagOf(choice)}`,
    `${INDENT}Revision ${choice.revision}. What is lost: ${choice.loses}`,
  ]);
}

function overview(view: ClusterView, now: number): Span[][] {
  const { controlPlane, etcd, maintenance, mode, lastBackup, nextCertificate: certificate, quotaBytes } = view;
  const elsewhere = { managed: 'its EtcdCluster is missing', unmanaged: 'not managed by Quorate', stacked: 'stacked' }[
    mode
  ];
  const rows: [string, Span | undefined][] = [
    ['Control plane', controlPlane && describeOwner(controlPlane)],
    [
      'etcd',
      etcd ? describeOwner(etcd) : maintenance ? `stacked, with the EtcdMaintenance ${maintenance.name}` : elsewhere,
    ],
    ['Endpoints', view.endpointMode === 'Stable' ? 'stable, through a forwarder on each machine' : undefined],
    ['Access to etcd', view.access === 'PortForward' ? "through the cluster's API, by a port-forward" : undefined],
    ['Fault tolerance', toleranceOf(view)],
    ['Quota', quotaBytes === undefined ? undefined : bytes(quotaBytes)],
    ['Last backup', lastBackup ? `${lastBackup.name}, ${relativeAndUtc(lastBackup.takenAt, now)}` : 'none'],
    ...(view.restorable ?? []).map((range): [string, Span] => ['Restorable', describeRange(range)]),
    [
      'Next to expire',
      certificate && `certificate of ${certificate.name}, ${relativeAndUtc(certificate.expiresAt, now)}`,
    ],
  ];
  return rows.flatMap(([label, value]) => (value === undefined ? [] : [[`${label}:`, value]]));
}

export const flagOf = ({ member, backup, time }: RecoveryChoice): string =>
  member ? `--from-member ${member}` : time ? `--to ${time}` : `--from-backup ${backup}`;

const describeRange = (range: RestorableRange): string =>
  `${timeRange(range)}${range.endedBecause === undefined ? '' : `; a gap follows, because ${range.endedBecause}`}`;

function describeOwner({ kind, name, version, desired, existing, ready, upToDate, rolloutPaused }: OwnerView): string {
  const machines = `${desired} wanted, ${existing} present, ${ready} ready, ${upToDate} up to date`;
  return `${kind} ${name}, ${version}: ${machines}${rolloutPaused ? '; rollout paused' : ''}`;
}

function toleranceOf({ quorum }: ClusterView): Span {
  if (!quorum) return 'not known';
  const { voters, healthy, tolerates } = quorum;
  const health = `${healthy} of ${counted(voters, 'voter')} healthy`;
  if (tolerates < 0) return red(`quorum is lost (${health})`);
  if (tolerates === 0) return { text: `etcd can take no failure (${health})`, colour: 'yellow' };
  return `etcd can take ${counted(tolerates, 'more failure')} (${health})`;
}

function memberLines({ members, machinesWithoutMember }: ClusterView): Line[] {
  const row = (member: MemberView): Span[] => [
    member.name,
    member.id,
    member.role,
    member.version ?? NONE,
    member.healthy ? 'healthy' : member.unknown ? 'unknown' : red('unhealthy'),
    member.lag === undefined ? NONE : String(member.lag),
    member.sizeBytes === undefined ? NONE : bytes(member.sizeBytes),
    member.zone ?? NONE,
    member.retiring ? 'retiring' : member.outdated ? 'outdated' : '',
  ];
  const others = machinesWithoutMember.map(({ name, phase, zone = NONE }) => {
    const health = phase === 'Unready' ? red('unhealthy') : phase === 'Unknown' ? 'unknown' : NONE;
    const note = phase === 'Deleting' ? 'being deleted' : phase === 'Starting' ? 'not a member' : 'no member answers';
    return [name, NONE, NONE, NONE, health, NONE, NONE, zone, note];
  });
  const rows = [...members.map(row), ...others];
  return rows.length === 0 ? [] : table([['NAME', 'ID', 'ROLE', 'VERSION', 'HEALTH', 'LAG', 'SIZE', 'ZONE'], ...rows]);
}

function serverLines({ apiServers, members, mode }: ClusterView): Line[] {
  const used = ({ uses, endpoints, forwarder }: ApiServerView): string => {
    const names = mode === 'unmanaged' ? endpoints : uses?.map((id) => members.find((it) => it.id === id)?.name);
    if (!names) return 'not known';
    return `${names.join(', ') || 'no member'}${forwarder ? ', through its forwarder' : ''}`;
  };
  const rows = apiServers.map((server): Span[] => [
    server.name,
    server.version ?? NONE,
    server.phase === 'Unready' ? red(server.phase) : server.phase,
    server.zone ?? NONE,
    used(server),
    [server.outdated && 'outdated', server.forwarder?.acknowledged === false && 'has not acknowledged the members']
      .filter(Boolean)
      .join(', '),
  ]);
  return rows.length === 0 ? [] : table([['NAME', 'VERSION', 'PHASE', 'ZONE', 'USES'], ...rows]);
}
