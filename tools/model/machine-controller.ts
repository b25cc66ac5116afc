import { KUBEADM_CONFIGS, MACHINES, UP_TO_DATE, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { KUBEADM_CONTROL_PLANES, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { findCondition, isDeleting, type Condition } from '../../lib/kube/objects.ts';
import { all, amend, find, remove, timestamp } from './objects.ts';
import { addressHolder, canProvision, infrastructureOf, provision, showAddress, showsAddress } from './provisioning.ts';
import { serverOf, type Transition, type State } from './state.ts';
import { isApiUp } from './workload.ts';

/** Cluster API's Machine controller. */

type Action = [what: string, ms: number, run: () => unknown];

export function controlPlaneIn(state: State): AnyControlPlane | undefined {
  return all(state, CONTROL_PLANES)[0] ?? all(state, KUBEADM_CONTROL_PLANES)[0];
}

export const isControlPlane = ({ metadata }: Machine): boolean => metadata.labels?.[LABEL.controlPlane] !== undefined;
export const isDrained = (machine: Machine): boolean => findCondition(machine, 'Deleting') !== undefined;

export function machineTransitions(state: State, cluster: Cluster | undefined, transitions: Transition[]): void {
  for (const machine of all(state, MACHINES)) {
    if (machine.metadata.annotations?.[ANNOTATION.paused] !== undefined) continue;
    const action = isDeleting(machine)
      ? (updateStatus(state, machine) ?? tearDown(state, machine, cluster))
      : cluster && bringUp(state, machine, cluster);
    if (action) transitions.push({ name: `${machine.metadata.name} ${action[0]}`, ms: action[1], run: action[2] });
  }
}

function bringUp(state: State, machine: Machine, cluster: Cluster): Action | undefined {
  const { metadata, spec } = machine;
  const server = serverOf(state, metadata.name);
  if (!server) {
    const due = spec.providerID === undefined && canProvision(state, machine, cluster);
    return due ? ['is powered on', 20, () => provision(state, machine, cluster)] : undefined;
  }
  if (!infrastructureOf(state, machine)) return ['loses its infrastructure', 20, () => destroy(state, machine)];
  const report = findCondition(machine, 'InfrastructureReady');
  const reported = report?.status === 'False';
  const unready = (reason: string, message?: string) => (): unknown =>
    setCondition(state, machine, { type: 'InfrastructureReady', status: 'False', reason, message });
  if (server.flaw === 'fails' && !reported) return ['fails to boot', 1000, unready('BootFailed', 'no image')];
  if (server.outage === 'power' && (state.provider.firewalled || state.provider.privateNetwork) && !reported) {
    return ['is reported as stopped', 5000, unready('InstanceStopped')];
  }
  if (report?.reason === 'InstanceStopped' && server.outage !== 'power') {
    const ready: Condition = { type: 'InfrastructureReady', status: 'True', reason: 'Ready' };
    return ['is reported as running', 5000, () => setCondition(state, machine, ready)];
  }
  return updateStatus(state, machine);
}

/** Reports the address and the Node, even while the Machine is being deleted. */
function updateStatus(state: State, machine: Machine): Action | undefined {
  const { metadata, status } = machine;
  const server = serverOf(state, metadata.name);
  if (!server) return undefined;
  if (
    (server.booted || state.provider.showsAddressesEarly) &&
    addressHolder(state, machine) &&
    !showsAddress(state, machine)
  ) {
    return ['shows its address', 20, () => showAddress(state, machine, server.address)];
  }
  const node = server.booted && !status?.nodeRef && state.nodes.find((each) => each.machine === metadata.name);
  if (!node || !isApiUp(state) || state.provider.nodeIds) return undefined;
  return ['shows its Node', 20, () => amend(state, machine, { status: { nodeRef: { name: node.name } } })];
}

/** Drains the Node, waits for the pre-terminate hooks, destroys the server and deletes the Node, in that order. */
function tearDown(state: State, machine: Machine, cluster: Cluster | undefined): Action | undefined {
  const { name, annotations = {} } = machine.metadata;
  if (!isDrained(machine)) {
    const drains = deletesNode(state, machine, cluster) && !(ANNOTATION.skipDrain in annotations);
    if (drains && !isApiUp(state)) return undefined;
    const drained: Condition = { type: 'Deleting', status: 'True', reason: 'WaitingForPreTerminateHook' };
    return ['is drained', drains ? 1000 : 20, () => setCondition(state, machine, drained)];
  }
  if (Object.keys(annotations).some((key) => key.startsWith('pre-terminate.delete.hook.'))) return undefined;
  if (serverOf(state, name)) return ['is destroyed', 300, () => destroy(state, machine)];
  const finish = (): void => {
    if (deletesNode(state, machine, cluster) && isApiUp(state)) {
      state.nodes = state.nodes.filter((node) => node.machine !== name);
    }
    remove(state, infrastructureOf(state, machine));
    remove(state, find(state, KUBEADM_CONFIGS, name));
    amend(state, machine, { metadata: { finalizers: null } });
  };
  return ['is gone', 20, finish];
}

/** Drops the other conditions that Cluster API sets, and keeps those of the Machine's owner. */
function setCondition(state: State, machine: Machine, condition: Condition): Machine {
  const kept = machine.status?.conditions?.filter(({ type }) => type === UP_TO_DATE || type.endsWith('Healthy')) ?? [];
  const complete = { ...condition, message: condition.message ?? '', lastTransitionTime: timestamp(state) };
  return amend(state, machine, { status: { conditions: [complete, ...kept] } });
}

function destroy(state: State, { metadata }: Machine): void {
  state.servers = state.servers.filter((server) => server.machine !== metadata.name);
}

function deletesNode(state: State, machine: Machine, cluster: Cluster | undefined): boolean {
  if (!machine.status?.nodeRef || !cluster || isDeleting(cluster)) return false;
  if (controlPlaneIn(state)?.metadata.deletionTimestamp) return false;
  return all(state, MACHINES).some((other) => isControlPlane(other) && !isDeleting(other));
}
