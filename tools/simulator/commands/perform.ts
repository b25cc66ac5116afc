import { tlsData } from '../../../functions/build/secrets.ts';
import { patch } from '../../model/api-server.ts';
import {
  changeEtcd,
  changeMember,
  hasQuorum,
  isRunning,
  leaderOf,
  memberOn,
  serves,
  startCluster,
  votersIn,
} from '../../model/etcd.ts';
import { all, amend, find, insert, remove, store } from '../../model/objects.ts';
import { changeServer } from '../../model/state.ts';
import { kubeadmConfigIn } from '../../model/boot.ts';
import { isApiUp } from '../../model/workload.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { isDeleting, secretText } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { CARE, healCare } from './data.ts';
import { sleep, tick } from '../engine/clock.ts';
import { remember } from '../invariants/checks.ts';
import { MIGRATION } from './migration.ts';
import { NEIGHBOURS } from './neighbours.ts';
import { fork, note, type Simulation } from '../engine/simulation.ts';
import {
  hasKubeadm,
  hasLostQuorum,
  etcdOf,
  KINDS,
  machineNamed,
  machinesOf,
  objectOf,
  ROLES,
  serverFor,
  serversOf,
  wantedSpec,
  shortName,
} from '../cluster/queries.ts';
import { MISHAPS, runPass } from '../engine/worker.ts';
import { KEY, TEMPLATE_FLAWS } from '../cluster/manifests.ts';

/** The language of histories: what a person does, what goes wrong, and the passing of time. One line is one command. */

const OTHER_HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/someone-else';
const MARKS = {
  upgrading: ANNOTATION.upgrading,
  'upgrade-complete': ANNOTATION.upgradeComplete,
  manual: ANNOTATION.manualOrchestration,
};

function write({ state }: Simulation, role: string, change: object) {
  if (objectOf(state, role)) patch(state, objectOf(state, role), KEY.name, change);
}

const annotate = (simulation, role, name, value) =>
  write(simulation, role, { metadata: { annotations: { [name]: value } } });

const onServer =
  (action) =>
  (simulation: Simulation, target: string, ...rest: string[]) => {
    const server = serverFor(simulation.state, target);
    if (server) action(simulation, server, ...rest);
  };
const onMachine = (metadata: object) =>
  onServer(({ state }, server) => amend(state, machineNamed(state, server.machine), { metadata }));

function setPause(simulation: Simulation, what: string, on: boolean) {
  const { state, memory } = simulation;
  if (on === (memory.pauses[what] !== undefined)) return;
  if (on && what in KINDS && !objectOf(state, what)) return;
  const value = on ? 'true' : null;
  if (what === 'cluster') write(simulation, what, { spec: { paused: on } });
  else if (ROLES.includes(what)) annotate(simulation, what, ANNOTATION.paused, value);
  else if (machineNamed(state, what))
    amend(state, machineNamed(state, what), { metadata: { annotations: { [ANNOTATION.paused]: value } } });
  simulation.memory = { ...memory, pauses: { ...memory.pauses, [what]: on ? state.serial : undefined } };
}

const PARTITIONS = ['client-port', 'quorate', 'peers'];

function canSuffer(state, server, outage: string): boolean {
  const { etcd, self } = memberOn(state, server) ?? {};
  const hasPeers = etcd && !self.learner && votersIn(etcd).length > 1;
  const runs = { power: true, api: server.runsApi, peers: hasPeers };
  return !server.outage && Boolean(outage in runs ? runs[outage] : server.member);
}

function restart({ state }: Simulation, server) {
  if (server.member && !['client-port', 'quorate', 'api'].includes(server.outage))
    changeMember(state, server.member.id, { since: state.now });
  changeServer(state, server, { outage: undefined });
}

const EDITS = {
  version: (value) => ({ version: value }),
  replicas: (value) => ({ replicas: Number(value) }),
  template: (name) => ({ machineTemplate: { spec: { infrastructureRef: { name } } } }),
  frozen: (value) => ({ rollout: { paused: value === 'true' } }),
  rollout: (_, { now }) => ({ rollout: { after: new Date(now).toISOString() } }),
};

const PEOPLE = {
  set(simulation, role, field, value) {
    const { spec } = objectOf(simulation.state, role) ?? {};
    const stacked = role === 'cp' && spec && !spec.kubeadmConfigSpec?.clusterConfiguration.etcd;
    // Validation would refuse these.
    if (
      field === 'replicas' &&
      stacked &&
      (value % 2 === 0 || (value < 3 && spec.rollout.strategy.rollingUpdate.maxSurge === 0))
    )
      return;
    const change = { spec: EDITS[field](value, simulation.state) };
    const embedded = role === 'etcd' && objectOf(simulation.state, 'cp')?.spec.etcdClusterTemplate;
    if (embedded) write(simulation, 'cp', { spec: { etcdClusterTemplate: change } });
    else write(simulation, role, change);
  },
  pause: (simulation, what) => setPause(simulation, what, true),
  'pause-machine': onServer((simulation, server) => setPause(simulation, server.machine, true)),
  resume: (simulation, what) => setPause(simulation, what, false),
  mark: (simulation, role, name) => annotate(simulation, role, MARKS[name], 'true'),
  unmark: (simulation, role, name) => annotate(simulation, role, MARKS[name], null),
  'delete-cluster': ({ state }) => remove(state, objectOf(state, 'cluster')),
  delete: onServer(({ state }, server) => remove(state, machineNamed(state, server.machine))),
  /** One that has no host. */
  'delete-machine': ({ state }, name) =>
    remove(
      state,
      all(state, MACHINES).find(({ metadata }) => shortName(metadata.name) === name),
    ),
  condemn: onMachine({ annotations: { [ANNOTATION.remediateMachine]: '' } }),
  prefer: onMachine({ annotations: { [ANNOTATION.deleteMachine]: '' } }),
  unlabel: onMachine({ labels: { [LABEL.retiring]: null } }),
  /** Takes off the label that says what it is. */
  'unlabel-role': onMachine({ labels: { [LABEL.etcdCluster]: null, [LABEL.controlPlane]: null } }),
  hook: onMachine({ annotations: { [OTHER_HOOK]: '' } }),
  unhook: onMachine({ annotations: { [OTHER_HOOK]: null } }),
  'spoil-kubeadm-config'({ state }) {
    const text = `${kubeadmConfigIn(state).replace(/https:\/\/[\d.]+/, 'https://10.9.9.9')}unknownKey: kept\n`;
    amend(state, all(state, CONFIG_MAPS, 'workload')[0], { data: { ClusterConfiguration: text } }, 'workload');
  },
};

const FAULTS = {
  ...Object.fromEntries(
    MISHAPS.map((mishap) => [mishap, (simulation, at, nth = '1') => (simulation.trap = { mishap, at, skip: nth - 1 })]),
  ),
  async thaw(simulation) {
    const [oldest, ...others] = simulation.frozen;
    simulation.frozen = others;
    if (oldest) await runPass(simulation, oldest);
  },
  /** `what` is `power`, `etcd`, `api`, or whom its member is cut off from: `client-port`, `quorate` or `peers`. */
  stop: onServer(
    ({ state }, server, what = 'power') =>
      canSuffer(state, server, what) && changeServer(state, server, { outage: what }),
  ),
  /** As `stop`, unless that would cost the quorum. */
  wound: onServer((simulation, server, what = 'power') => {
    const trial = fork(simulation);
    const own = simulation.state.etcds.length > 1 && server.member?.cluster;
    changeServer(trial.state, server, { outage: PARTITIONS.includes(what) ? 'etcd' : what });
    if (canSuffer(simulation.state, server, what) && !hasLostQuorum(own ? { ...trial, memory: { used: own } } : trial))
      changeServer(simulation.state, server, { outage: what });
  }),
  restart: onServer((simulation, server) => server.outage && restart(simulation, server)),
  balancer: ({ state }, how) => (state.provider = { ...state.provider, balancerDown: how === 'down' }),
  /** What provider IDs Nodes have: `none`, `wrong` or `right`. */
  'node-ids': ({ state }, how) => (state.provider = { ...state.provider, nodeIds: how === 'right' ? undefined : how }),
  flaw: ({ state }, nextFlaw) => (state.provider = { ...state.provider, nextFlaw }),
  elect: onServer(({ state }, server) => {
    const { etcd, self } = memberOn(state, server) ?? {};
    if (etcd && leaderOf(state, etcd) && !self.learner) changeEtcd(state, etcd, { leader: self.id });
  }),
  /** An unrelated etcd takes over the address. */
  impostor: onServer(({ state }, server) => startCluster(state, server)),
  /** It stays a healthy voter, by the connections that it opens itself. */
  readdress: onServer(({ state }, server) => {
    const address = server.address.replace('10.0.', '10.8.');
    const machine = machineNamed(state, server.machine);
    // Every replacement would get the address that the member's peer URL still holds, and none could join.
    if (state.provider.reusesAddresses) return;
    // The model does not follow the addresses of a Machine that is being deleted.
    if (
      !serves(memberOn(state, server)) ||
      !machine.status?.addresses ||
      isDeleting(machine) ||
      address === server.address
    )
      return;
    changeServer(state, server, { address });
    changeMember(state, server.member.id, { address, formerAddress: server.address, since: state.now });
    state.nodes = state.nodes.map((node) => (node.machine === server.machine ? { ...node, address } : node));
    amend(state, machine, { status: { addresses: [{ type: 'InternalIP', address }] } });
  }),
  /** The server and its Machine vanish, hook or no hook. */
  obliterate: onServer(({ state }, server) => {
    state.servers = state.servers.filter((other) => other !== server);
    remove(state, amend(state, machineNamed(state, server.machine), { metadata: { finalizers: null } }));
  }),
  'lose-status'({ state }, role) {
    const owner = objectOf(state, role);
    if (owner) store(state, { ...owner, status: undefined });
  },
  'lose-addresses'({ state }) {
    for (const machine of all(state, MACHINES)) {
      if (!machine.metadata.deletionTimestamp) store(state, { ...machine, status: undefined });
    }
  },
  /** Cluster API has yet to connect to the workload cluster. */
  'lose-node-refs'({ state }) {
    for (const machine of all(state, MACHINES)) amend(state, machine, { status: { nodeRef: null } });
  },
  'lose-template': ({ state }, name) => remove(state, find(state, { kind: 'ModelMachineTemplate' }, name)),
  'lose-record': ({ state }) => remove(state, all(state, CONFIG_MAPS)[0]),
  'lose-secret'(simulation, purpose) {
    const secret = find(simulation.state, SECRETS, `${KEY.name}-${purpose}`);
    if (secret) simulation.backups = [...simulation.backups, secret];
    remove(simulation.state, secret);
  },
  /** A person puts another valid CA into a Secret. `heal` puts the right one back. */
  async 'swap-ca'(simulation, purpose) {
    const { state } = simulation;
    const secret = find(state, SECRETS, `${KEY.name}-${purpose}`);
    const etcd = etcdOf(simulation);
    if (purpose !== 'ca') changeEtcd(state, etcd, { trusts: secretText(secret, 'tls.crt') });
    simulation.backups = [...simulation.backups, secret];
    amend(state, secret, { stringData: tlsData(await createCa('another')) });
  },
  /** `on`, with no user for Quorate, or `off`. */
  authentication: (simulation, how) =>
    changeEtcd(simulation.state, etcdOf(simulation), { deniesQuorate: how === 'on' }),
  /** Cluster API and the machines stand still, so all that they report is stale. */
  stall: (simulation, seconds) => (simulation.stalledUntil = simulation.state.now + 1000 * seconds),
  /** No pass runs: events are lost, Redis is away or every worker is down. */
  away: (simulation, seconds) => sleep(simulation, 1000 * seconds),
};

const TIME = {
  async run(simulation, passes) {
    for (let left = Number(passes); left > 0 && !simulation.violation; left--) {
      if ((await tick(simulation)) && simulation.patience > 100_000) return;
    }
  },
  async wait(simulation, seconds) {
    const end = simulation.state.now + 1000 * seconds;
    while (simulation.state.now < end && !simulation.violation) {
      await tick(simulation, end);
    }
  },
  /** Until a line of the transcript is this step, or has this text. */
  async until(simulation, ...words) {
    const mark = words.join(' ');
    simulation.breakpoint = { mark, hit: false };
    for (let ticks = 0; !simulation.violation && !simulation.breakpoint.hit; ticks++) {
      if (ticks > 1000 || simulation.patience > 1e8) throw new Error(`"${mark}" never happened`);
      await tick(simulation);
    }
    simulation.breakpoint = undefined;
  },
};

/** Ends all that would excuse the cluster from converging, except that dead machines stay dead if etcd can spare them. */
async function heal(simulation: Simulation) {
  const { state } = simulation;
  simulation.trap = undefined;
  while (simulation.frozen.length > 0) await FAULTS.thaw(simulation);
  for (const what of Object.keys(simulation.memory.pauses)) setPause(simulation, what, false);
  for (const secret of simulation.backups) {
    const present = find(state, SECRETS, secret.metadata.name);
    if (!present && objectOf(state, 'cluster')) insert(state, secret);
    else if (present && secret.data && (!present.data || present.metadata.uid === secret.metadata.uid))
      amend(state, present, { data: secret.data });
  }
  simulation.backups = [];
  state.provider = { ...state.provider, nextFlaw: undefined, balancerDown: false };
  for (const role of ROLES) {
    const template = wantedSpec(state, role)?.machineTemplate.spec.infrastructureRef.name;
    if (wantedSpec(state, role)?.rollout?.paused) PEOPLE.set(simulation, role, 'frozen', 'false');
    if (TEMPLATE_FLAWS[template]) PEOPLE.set(simulation, role, 'template', 'b');
  }
  for (const server of state.servers) {
    if (PARTITIONS.includes(server.outage)) restart(simulation, server);
    // Quorate asks a person to delete a stacked first machine that has an address and doesn't come up.
    const isStuck = server.starts === 'new' && !objectOf(state, 'etcd') && (server.flaw || server.outage);
    if (isStuck && !simulation.memory.used) remove(state, machineNamed(state, server.machine));
    const machine = machineNamed(state, server.machine);
    if (machine.metadata.annotations[OTHER_HOOK] !== undefined)
      amend(state, machine, { metadata: { annotations: { [OTHER_HOOK]: null } } });
  }
  // No Quorate object is left to speak for a Machine that a frozen worker made after the teardown.
  for (const role of simulation.limits.includes('limit: late needs-cluster') ? ROLES : []) {
    const orphans = objectOf(state, role) ? [] : machinesOf(state, role);
    for (const machine of orphans)
      amend(state, machine, { metadata: { annotations: { [ANNOTATION.memberHook]: null } } });
  }
  healCare(simulation);
  const wanted = state.etcds.filter((etcd) => etcd === etcdOf(simulation) || etcd.restoredFrom !== undefined);
  for (const voter of wanted.filter((etcd) => !hasQuorum(state, etcd)).flatMap(votersIn)) {
    const server = state.servers.find(({ member }) => member?.id === voter.id);
    if (server && !isRunning(state, voter)) restart(simulation, server);
  }
  // The others can only join, and a join goes through an API server.
  if ((objectOf(state, 'etcd') && !hasKubeadm(state)) || isApiUp(state)) return;
  for (const server of serversOf(state, 'cp')) {
    if (server.outage === 'api' || (server.outage && hasKubeadm(state))) restart(simulation, server);
  }
}

const COMMANDS = { ...PEOPLE, ...FAULTS, ...CARE, ...MIGRATION, ...NEIGHBOURS, ...TIME, heal };

export async function perform(simulation: Simulation, line: string) {
  const [name, ...words] = line.split(' ');
  if (!(name in COMMANDS)) throw new Error(`"${name}" is not a command`);
  if (!(name in TIME)) {
    note(simulation, '>', line);
    simulation.patience = 0;
  }
  if (name in FAULTS && !MISHAPS.includes(name) && name !== 'thaw' && name !== 'restart') simulation.faults++;
  await COMMANDS[name](simulation, ...words);
  simulation.memory = remember(simulation.state, simulation.memory);
}
