import { isNew } from '../../functions/model/pool.ts';
import type { MachineFacts } from '../../functions/model/world.ts';
import { describeMachine } from '../../functions/observe/machines.ts';
import type { Machine } from '../../lib/api/cluster-api.ts';
import { etcdMode } from '../../lib/api/control-plane.ts';
import type { MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { readRecord, type Timer } from '../../lib/api/record.ts';
import type { MemberId } from '../../lib/etcd/api.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { addressIn, serverAt, type EtcdMember, type Server, type State } from '../model/state.ts';
import { isEtcdMachine, type Live } from './live.ts';

/** Loads the servers behind the Machines, and the etcd on them, as status and the record describe them. */

export const isStacked = ({ controlPlane }: Live): boolean =>
  controlPlane !== undefined && etcdMode(controlPlane.spec) === 'stacked';

/** No worker has looked at the etcd of its EtcdMaintenance, so each Machine with a Node is assumed to run a member. */
const assumesMembers = ({ maintenance }: Live): boolean => maintenance !== undefined && !maintenance.status;

function assumedMembers({ machines }: Live): MemberStatus[] {
  const running = machines.map((machine) => describeMachine(machine, undefined)).filter(({ nodeName }) => nodeName);
  return running.flatMap(({ name: machine, addresses: [address] }, index): MemberStatus[] => {
    const role = index === 0 ? 'Leader' : 'Follower';
    return address ? [{ id: String(index + 1), machine, endpoint: clientUrl(address), role, healthy: true }] : [];
  });
}

export function reportedMembers(live: Live): MemberStatus[] {
  if (live.maintenance) return assumesMembers(live) ? assumedMembers(live) : (live.maintenance.status?.members ?? []);
  return (isStacked(live) ? live.controlPlane?.status?.etcdMembers : live.etcdCluster?.status?.members) ?? [];
}

export function recordedClusterId(live: Live): string | undefined {
  const { record } = readRecord(live.record);
  return isStacked(live)
    ? record.controlPlane.clusterId
    : (record.etcd.clusterId ?? live.etcdCluster?.status?.clusterID);
}

export function hasServed({ record, controlPlane }: Live): boolean {
  const reported = controlPlane?.status?.initialization?.controlPlaneInitialized;
  return reported === true || readRecord(record).record.controlPlane.initialized;
}

export function loadServers(state: State, live: Live): void {
  const members = reportedMembers(live);
  const id = recordedClusterId(live) ?? 'unrecorded';
  const machines = live.machines.map((machine) => liveMachineOf(live, machine));
  matchJoiningMember(machines, members, isStacked(live) ? 'cp' : 'etcd');
  state.servers = machines.map((machine, index) => serverFor(live, machine, id, `192.0.2.${index + 1}`));
  state.nodes = machines.flatMap(({ facts: { name: machine, nodeName: name }, role }, index) =>
    role === 'cp' && name !== undefined ? { name, machine, address: state.servers[index]?.address ?? '' } : [],
  );
  const leader = members.find(({ role }) => role === 'Leader')?.id as MemberId | undefined;
  if (members.length > 0) state.etcds = [{ id, leader, members: members.map(modelMember) }];
  const withoutMachine = members.filter(
    (member) => member.healthy && !machines.some((machine) => machine.member === member),
  );
  state.servers = [
    ...state.servers,
    ...withoutMachine.map((member) => serverWithoutMachine(member.endpoint, id, member.id)),
  ];

  const known = machines.filter(({ role, timer }) => role === 'cp' && timer && !isNew(timer));
  const balancerDown = known.length > 0 && known.every(({ timer }) => timer?.state === 'unknown');
  const privateNetwork = readRecord(live.record).record.etcd.access === 'PortForward' ? 'silent' : undefined;
  state.provider = { ...state.provider, balancerDown, privateNetwork };
}

/** A plan can't see unmanaged etcd, so it assumes that each endpoint serves. */
export function loadUnmanagedEtcd(state: State, endpoints: readonly string[]): void {
  for (const endpoint of endpoints) {
    if (serverAt(state, addressIn(endpoint))) continue;
    const id = endpoint as MemberId;
    const members = [modelMember({ id, endpoint, role: 'Leader', healthy: true })];
    state.etcds = [...state.etcds, { id, leader: id, members }];
    state.servers = [...state.servers, serverWithoutMachine(endpoint, id, id)];
  }
}

interface LiveMachine {
  facts: MachineFacts;
  role: Server['role'];
  timer?: Timer;
  member?: MemberStatus;
}

function liveMachineOf(live: Live, machine: Machine): LiveMachine {
  const { name } = machine.metadata;
  const role = isEtcdMachine(machine) ? 'etcd' : 'cp';
  const { timers } = readRecord(live.record).record[role === 'etcd' ? 'etcd' : 'controlPlane'];
  const member = reportedMembers(live).find((each) => each.machine === name);
  return { facts: describeMachine(machine, undefined), role, timer: timers[name], member };
}

/** A joining machine's member appears before its Machine shows the address by which status would match the two. */
function matchJoiningMember(machines: LiveMachine[], members: MemberStatus[], role: Server['role']): void {
  const joining = machines.find(
    (machine) => machine.role === role && !machine.member && !machine.facts.deleting && isStarting(machine),
  );
  if (joining) joining.member = members.find(({ machine }) => machine === undefined);
}

const isStarting = ({ timer, facts }: LiveMachine): boolean => (timer ? isNew(timer) : facts.providerId === undefined);

function serverFor(live: Live, machine: LiveMachine, cluster: string, spareAddress: string): Server {
  const { facts, role, member } = machine;
  const started = member !== undefined && (member.healthy || member.role !== 'Learner');
  const server: Server = {
    machine: facts.name,
    address: addressIn(member?.endpoint ?? clientUrl(facts.addresses[0] ?? spareAddress)),
    role,
    template: '',
    starts: startsCluster(live, machine) ? 'new' : 'join',
    member: started ? { cluster, id: member.id as MemberId } : undefined,
    expiresAt: machine.timer?.expiresAt,
    flaw: facts.bootFailed && isStarting(machine) ? 'fails' : undefined,
    // A joining stacked machine's member can't be asked until there is a Node to forward a port to.
    outage: started && !member.healthy && !isStarting(machine) ? (member.unknown ? 'quorate' : 'etcd') : undefined,
  };
  return { ...server, ...(role === 'etcd' ? etcdPart(live, machine) : apiPart(live, machine, server)) };
}

function startsCluster(live: Live, { facts, role }: LiveMachine): boolean {
  if (role === 'etcd') return facts.isFirst && reportedMembers(live).length === 0;
  return facts.isFirst || (isKubeadm(live.controlPlane) && !hasServed(live));
}

function etcdPart({ etcdCluster }: Live, { facts, member }: LiveMachine): Partial<Server> {
  // On a provider that waits for a Node, the Machine shows no address although its member runs.
  const booted = facts.addresses.length > 0 || member?.machine === facts.name;
  return { version: member?.version ?? etcdCluster?.spec.version, booted };
}

function apiPart(live: Live, machine: LiveMachine, { outage }: Server): Partial<Server> {
  const { facts, timer, member } = machine;
  const up = facts.nodeName !== undefined || !isStarting(machine);
  return {
    version: facts.version,
    endpoints: isStacked(live) ? [] : (live.configured?.get(facts.name) ?? facts.etcdEndpoints),
    askedToJoin: member !== undefined,
    runsApi: up,
    // Without a Node, the model's kubeadm has yet to register one.
    booted: facts.nodeName !== undefined,
    outage: outage ?? (timer?.state === 'sick' ? 'api' : undefined),
  };
}

function modelMember({ id, endpoint, machine, role, healthy }: MemberStatus): EtcdMember {
  const learner = role === 'Learner';
  const started = healthy || !learner;
  const name = started ? (machine ?? id) : '';
  return { id: id as MemberId, address: addressIn(endpoint), learner, name, caughtUp: started, since: 0 };
}

function serverWithoutMachine(endpoint: string, cluster: string, id: string): Server {
  const member = { cluster, id: id as MemberId };
  const address = addressIn(endpoint);
  return { machine: endpoint, address, role: 'etcd', template: '', starts: 'join', booted: true, member };
}
