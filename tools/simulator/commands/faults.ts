import { z } from 'zod';
import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { MACHINES, type Machine } from '../../../lib/api/cluster-api.ts';
import { SECRET_PURPOSES } from '../../../lib/api/names.ts';
import { isDeleting, secretText } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { changeEtcd, changeMember, leaderOf, memberOn, serves, startCluster, votersIn } from '../../model/etcd.ts';
import { all, amend, find, remove, store } from '../../model/objects.ts';
import { addressHolder, showAddress, showsAddress } from '../../model/provisioning.ts';
import {
  changeProvider,
  changeServer,
  FLAWS,
  OUTAGES,
  type Etcd,
  type Outage,
  type Server,
  type State,
} from '../../model/state.ts';
import { TEMPLATES } from '../cluster/manifests.ts';
import { etcdOf, hasLostQuorum, machineOf, secretFor } from '../cluster/queries.ts';
import { sleep } from '../engine/clock.ts';
import { WORKER_FAULTS, type Simulation } from '../engine/simulation.ts';
import { runWorker } from '../engine/worker.ts';
import { command, Count, required, Role, serverCommand } from './command.ts';
import { ownerOf } from './edits.ts';

/** What goes wrong. */

const OutageKind = z.enum(OUTAGES).default('power');
const Purpose = z.enum(SECRET_PURPOSES);

export const isPartition = (outage?: Outage): boolean =>
  outage === 'client-port' || outage === 'quorate' || outage === 'peers';
export const etcdInUse = (simulation: Simulation): Etcd => required(etcdOf(simulation), 'there is no etcd');

function canSuffer(state: State, server: Server, outage: Outage): boolean {
  if (outage === 'power') return true;
  if (outage === 'api') return server.runsApi === true;
  if (outage !== 'peers') return server.member !== undefined;
  const contact = memberOn(state, server);
  return contact !== undefined && !contact.self.learner && votersIn(contact.etcd).length > 1;
}

function stop(state: State, server: Server, outage: Outage): void {
  required(!server.outage, `${server.machine} has an outage already`);
  required(canSuffer(state, server, outage), `${server.machine} runs nothing that this outage would stop`);
  changeServer(state, server, { outage });
}

export function restart(state: State, server: Server): void {
  const { member, outage } = server;
  if (member && outage !== 'client-port' && outage !== 'quorate' && outage !== 'api')
    changeMember(state, member.id, { since: state.now });
  changeServer(state, server, { outage: undefined });
}

export async function resumeWorker(simulation: Simulation): Promise<void> {
  const [oldest, ...others] = simulation.stalledWorkers;
  simulation.stalledWorkers = others;
  await runWorker(simulation, required(oldest, 'no worker has stalled'));
}

/** A scenario whose planned fault never struck has not tested what it says. */
export function expectFaultTriggered({ plannedFault: planned, lenient }: Simulation): void {
  if (planned && !lenient) throw new Error(`"${planned.fault} ${planned.at}" never struck`);
}

/** Each plans a fault at the nth request that matches. It counts as a fault once it strikes. */
export const FAULTS_OF_WORKERS = Object.fromEntries(
  WORKER_FAULTS.map((fault) => [
    fault,
    command([z.string(), Count.min(1).default(1)], (simulation, at, nth) => {
      expectFaultTriggered(simulation);
      simulation.plannedFault = { fault, at, skip: nth - 1 };
    }),
  ]),
);

export const RECOVERIES = {
  'resume-worker': command([], resumeWorker),
  restart: serverCommand([], ({ state }, server) =>
    restart(state, required(server.outage && server, 'it has no outage')),
  ),
};

export const FAULTS = {
  stop: serverCommand([OutageKind], ({ state }, server, outage) => stop(state, server, outage)),
  'stop-keeping-quorum': serverCommand([OutageKind], ({ state, memory }, server, outage) => {
    const trial = { ...state };
    changeServer(trial, server, { outage: isPartition(outage) ? 'etcd' : outage });
    const used = (state.etcds.length > 1 && server.member?.cluster) || memory.used;
    required(!hasLostQuorum({ state: trial, memory: { used } }), 'it would cost the quorum');
    stop(state, server, outage);
  }),
  balancer: command([z.enum(['up', 'down'])], ({ state }, how) =>
    changeProvider(state, { balancerDown: how === 'down' }),
  ),
  /** What becomes of the packets that Quorate sends to any machine's own address. */
  route: command([z.enum(['lost', 'refused', 'back'])], ({ state }, how) =>
    changeProvider(state, { privateNetwork: ({ lost: 'silent', refused: 'refusing', back: undefined } as const)[how] }),
  ),
  'port-forwards': command([z.enum(['up', 'down'])], ({ state }, how) =>
    changeProvider(state, { tunnelsDown: how === 'down' }),
  ),
  /** Sets which provider IDs Nodes have. */
  'node-ids': command([z.enum(['none', 'wrong', 'right'])], ({ state }, how) =>
    changeProvider(state, { nodeIds: how === 'right' ? undefined : how }),
  ),
  'break-next-machine': command([z.enum(FLAWS)], ({ state }, nextFlaw) => changeProvider(state, { nextFlaw })),
  /** The provider reports that the boot of a machine that hangs has failed. */
  'fail-boot': serverCommand([], ({ state }, server) => {
    required(server.flaw === 'hangs', `${server.machine} does not hang`);
    changeServer(state, server, { flaw: 'fails' });
  }),
  elect: serverCommand([], ({ state }, server) => {
    const { etcd, self } = required(memberOn(state, server), 'it runs no member');
    required(leaderOf(state, etcd) && !self.learner, 'its member is a learner, or etcd has no leader');
    changeEtcd(state, etcd, { leader: self.id });
  }),
  /** An unrelated etcd cluster takes over the server's address. */
  'start-unrelated-etcd': serverCommand([], ({ state }, server) => startCluster(state, server)),
  /** Its member stays a healthy voter, through the connections that it opens itself. */
  'change-address': serverCommand([], ({ state }, server) => {
    const address = server.address.replace('10.0.', '10.8.');
    const machine = machineOf(state, server);
    const contact = memberOn(state, server);
    const { self } = required(serves(contact) && contact, 'it has no member that serves');
    required(address !== server.address, 'its address has changed already');
    // Every replacement would get the address that the member's peer URL still holds, and none could join.
    required(!state.provider.reusesAddresses, 'the provider reuses addresses');
    required(showsAddress(state, machine) && !isDeleting(machine), 'its Machine shows no address, or is being deleted');
    changeServer(state, server, { address });
    changeMember(state, self.id, { address, formerAddress: server.address, since: state.now });
    state.nodes = state.nodes.map((node) => (node.machine === server.machine ? { ...node, address } : node));
    showAddress(state, machine, address);
  }),
  /** The server and its Machine vanish, whatever hooks the Machine has. */
  'force-delete': serverCommand([], ({ state }, server) => {
    state.servers = state.servers.filter((other) => other !== server);
    remove(state, amend(state, machineOf(state, server), { metadata: { finalizers: null } }));
  }),
  'lose-status': command([Role], ({ state }, role) => store(state, { ...ownerOf(state, role), status: undefined })),
  'lose-address': serverCommand([], ({ state }, server) => loseAddress(state, machineOf(state, server))),
  'lose-addresses': command([], ({ state }) => {
    for (const machine of all(state, MACHINES)) loseAddress(state, machine);
  }),
  /** Cluster API has yet to connect to the workload cluster. */
  'lose-node-refs': command([], ({ state }) => {
    for (const machine of all(state, MACHINES)) amend(state, machine, { status: { nodeRef: null } });
  }),
  'lose-template': command([z.string()], ({ state }, name) =>
    remove(state, required(find(state, TEMPLATES, name), 'there is no such template')),
  ),
  'lose-record': command([], ({ state }) => remove(state, required(all(state, CONFIG_MAPS)[0], 'there is no record'))),
  'lose-secret': command([Purpose], (simulation, purpose) => {
    const secret = required(secretFor(simulation.state, purpose), 'there is no such Secret');
    simulation.lostSecrets = [...simulation.lostSecrets, secret];
    remove(simulation.state, secret);
  }),
  /** A person puts another valid CA into a Secret. `heal` puts the right one back. */
  'swap-ca': command([Purpose], async (simulation, purpose) => {
    const { state } = simulation;
    const secret = required(secretFor(state, purpose), 'there is no such Secret');
    if (purpose !== 'ca') changeEtcd(state, etcdInUse(simulation), { trusts: secretText(secret, 'tls.crt') });
    simulation.lostSecrets = [...simulation.lostSecrets, secret];
    amend(state, secret, { stringData: tlsData(await createCa('another')) });
  }),
  /** Turns etcd's authentication on, with no user for Quorate, or off. */
  authentication: command([z.enum(['on', 'off'])], (simulation, how) =>
    changeEtcd(simulation.state, etcdInUse(simulation), { deniesQuorate: how === 'on' }),
  ),
  /** Cluster API and the machines stand still for so many seconds, so all that they report is stale. */
  'delay-cluster-api': command([Count], (simulation, seconds) => {
    simulation.delayedUntil = simulation.state.now + 1000 * seconds;
  }),
  /** No reconcile runs for so many seconds, as when every worker or Redis is down, or watch events are lost. */
  'workers-down': command([Count], (simulation, seconds) => sleep(simulation, 1000 * seconds)),
};

function loseAddress(state: State, machine: Machine): void {
  const holder = addressHolder(state, machine);
  if (holder && !isDeleting(machine)) store(state, { ...holder, status: undefined });
}
