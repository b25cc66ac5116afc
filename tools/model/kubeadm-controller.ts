import { KUBEADM_CONFIGS, MACHINES, type Machine } from '../../lib/api/cluster-api.ts';
import { specEndpoints } from '../../lib/api/control-plane.ts';
import { KUBEADM_CONTROL_PLANES, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL, secretName } from '../../lib/api/names.ts';
import { isDeleting, ownerReference, type AnyObject } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, resource, SECRETS } from '../../lib/kube/resources.ts';
import { KUBEADM_CONFIG } from '../../functions/observe/workload.ts';
import { create } from './api-server.ts';
import { configurationFor, kubeadmConfigIn, settingsIn } from './boot.ts';
import { isControlPlane } from './machine-controller.ts';
import { all, amend, find, remove } from './objects.ts';
import { infrastructureOf } from './provisioning.ts';
import { serverOf, type Transition, type State } from './state.ts';
import { isApiUp, etcdBehind } from './workload.ts';

/** The controller of a KubeadmControlPlane with external etcd, and a person who deletes its broken machines. */

type Action = [what: string, run: () => unknown, ms?: number];

const PERSON_REACTS_MS = 60_000;

export function kubeadmTransitions(state: State, transitions: Transition[]): void {
  const [owner] = all(state, KUBEADM_CONTROL_PLANES);
  if (!owner) return;
  const machines = all(state, MACHINES).filter(isControlPlane);
  const paused = ANNOTATION.paused in (owner.metadata.annotations ?? {});
  const own = paused ? undefined : (isDeleting(owner) ? tearDown : reconcile)(state, owner, machines);
  for (const [what, run, ms = 200] of [own, deleteBroken(state, machines)].filter((action) => action !== undefined)) {
    transitions.push({ name: `the KubeadmControlPlane ${what}`, ms, run });
  }
}

function tearDown(state: State, owner: KubeadmControlPlane, machines: Machine[]): Action | undefined {
  if (machines.length === 0) return ['is gone', () => amend(state, owner, { metadata: { finalizers: null } })];
  const undeleted = machines.find((machine) => !isDeleting(machine));
  return undeleted && machines.length === all(state, MACHINES).length ? deleteMachine(state, undeleted) : undefined;
}

function reconcile(state: State, owner: KubeadmControlPlane, machines: Machine[]): Action | undefined {
  const { name } = owner.metadata;
  if (!find(state, SECRETS, secretName(name, 'apiserver-etcd-client'))) return undefined;
  if (!find(state, SECRETS, secretName(name, 'kubeconfig'))) {
    const metadata = { name: secretName(name, 'kubeconfig'), ownerReferences: [ownerReference(owner)] };
    return ['makes a kubeconfig', () => create(state, SECRETS, { metadata })];
  }
  const configuration = kubeadmConfigIn(state);
  if (configuration === undefined) return machines.length === 0 ? createMachine(state, owner) : undefined;
  if (!isApiUp(state)) return undefined;
  if (!owner.status?.initialization) {
    const status = { initialization: { controlPlaneInitialized: true } };
    return ['is initialised', () => amend(state, owner, { status })];
  }
  const outdated = machines.filter((machine) => isOutdated(state, owner, machine));
  // Only a rollout updates kubeadm-config, and it does so whether or not a machine is joining.
  const update = outdated.length > 0 ? updateConfiguration(state, owner, configuration) : undefined;
  if (update || !machines.every((machine) => isReady(state, machine))) return update;
  const wanted = (owner.spec.replicas ?? 1) + Math.min(1, outdated.length);
  if (machines.length < wanted) return createMachine(state, owner);
  const [surplus] = outdated.length > 0 ? outdated : machines.slice(wanted);
  return surplus && deleteMachine(state, surplus);
}

function isOutdated(state: State, { spec }: KubeadmControlPlane, machine: Machine): boolean {
  const { annotations = {}, creationTimestamp = '' } = machine.metadata;
  const template = infrastructureOf(state, machine)?.metadata.annotations?.[ANNOTATION.clonedFromName];
  return (
    machine.spec.version !== spec.version ||
    template !== spec.machineTemplate.spec.infrastructureRef.name ||
    annotations[ANNOTATION.etcdEndpoints] !== specEndpoints(spec).join() ||
    ANNOTATION.remediateMachine in annotations ||
    Date.parse(creationTimestamp) + 1000 <= Date.parse(spec.rollout?.after ?? '')
  );
}

function updateConfiguration(state: State, { spec }: KubeadmControlPlane, text: string): Action | undefined {
  const { version, endpoints } = settingsIn(text);
  const stored = find(state, CONFIG_MAPS, KUBEADM_CONFIG.name, 'workload');
  if (!stored || (version === spec.version && endpoints.join() === specEndpoints(spec).join())) return undefined;
  const data = { ClusterConfiguration: configurationFor(spec.version, specEndpoints(spec)) };
  return ['updates kubeadm-config', () => amend(state, stored, { data }, 'workload')];
}

const isReady = (state: State, machine: Machine): boolean =>
  !isDeleting(machine) && machine.status?.nodeRef !== undefined && isServing(state, machine);

const isServing = (state: State, { metadata }: Machine): boolean =>
  etcdBehind(state, serverOf(state, metadata.name)) !== undefined;

function deleteBroken(state: State, machines: Machine[]): Action | undefined {
  const broken = machines.find((machine) => !isDeleting(machine) && !isServing(state, machine));
  const replaceable = isApiUp(state) || kubeadmConfigIn(state) === undefined;
  return broken && replaceable
    ? [`loses ${broken.metadata.name}`, () => remove(state, broken), PERSON_REACTS_MS]
    : undefined;
}

function deleteMachine(state: State, machine: Machine): Action {
  return [`deletes ${machine.metadata.name}`, () => remove(state, machine)];
}

function createMachine(state: State, owner: KubeadmControlPlane): Action {
  const { version, machineTemplate, kubeadmConfigSpec } = owner.spec;
  const { apiGroup, kind, name: templateName } = machineTemplate.spec.infrastructureRef;
  const run = (): void => {
    const name = `${owner.metadata.name}-cp-${state.serial}`;
    const infrastructureRef = { apiGroup, kind: kind.replace(/Template$/, ''), name };
    create(state, KUBEADM_CONFIGS, { metadata: { name }, spec: kubeadmConfigSpec });
    create(state, resource(`${apiGroup}/v1`, infrastructureRef.kind), {
      metadata: { name, annotations: { [ANNOTATION.clonedFromName]: templateName } },
      spec: (find<AnyObject>(state, { kind }, templateName)?.spec?.['template'] as AnyObject | undefined)?.spec,
    });
    const metadata = {
      name,
      labels: { [LABEL.clusterName]: owner.metadata.name, [LABEL.controlPlane]: '' },
      // Only the model and the simulator's checks read this. Quorate reads the KubeadmConfig instead.
      annotations: { [ANNOTATION.etcdEndpoints]: specEndpoints(owner.spec).join() },
      ownerReferences: [ownerReference(owner, 'controller')],
    };
    create(state, MACHINES, { metadata, spec: { version, infrastructureRef, bootstrap: { configRef: { name } } } });
  };
  return ['creates a Machine', run];
}
