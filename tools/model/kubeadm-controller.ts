import { isDeepStrictEqual } from 'node:util';
import { KUBEADM_CONFIGS, MACHINES, type Machine } from '../../lib/api/cluster-api.ts';
import { specEndpoints } from '../../lib/api/control-plane.ts';
import { KUBEADM_CONTROL_PLANES, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL, secretName } from '../../lib/api/names.ts';
import { renderKubeConfig } from '../../lib/kube/config.ts';
import { findCondition, isDeleting, ownerReference, type AnyObject } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, resource, SECRETS } from '../../lib/kube/resources.ts';
import { addedCommandsIn } from '../../lib/kubeadm/added-commands.ts';
import { KUBEADM_CONFIG } from '../../functions/observe/workload.ts';
import { create } from './api-server.ts';
import { configurationFor, kubeadmConfigIn, settingsIn } from './boot.ts';
import { hasStackedKubeadm, mayRemediate, removeMember, type Action } from './kubeadm-stacked-etcd.ts';
import { isControlPlane, isDrained } from './machine-controller.ts';
import { all, amend, find, remove, timestamp } from './objects.ts';
import { infrastructureOf } from './provisioning.ts';
import { serverOf, type Transition, type State } from './state.ts';
import { isApiUp, etcdBehind } from './workload.ts';

/** The controller of a KubeadmControlPlane, and with external etcd a person who deals with what Quorate can't repair. */

/** The controller adds it before anything else, even while it is paused. */
export const KUBEADM_FINALIZER = 'kubeadm.controlplane.cluster.x-k8s.io';

const PERSON_REACTS_MS = 600_000;
const HEALTH_CHECK_MS = 60_000;
// This leaves a reconcile that began before a pause the time for several actions.
const NOTICES_PAUSE_MS = 1000;
// The model's API asks for no credentials, but Quorate checks that a kubeconfig has some.
const KUBECONFIG = renderKubeConfig({
  clusterName: 'model',
  server: 'https://model.invalid',
  caCert: 'none',
  userName: 'admin',
  client: { cert: 'none', key: 'none' },
});

export function kubeadmTransitions(state: State, transitions: Transition[]): void {
  const [owner] = all(state, KUBEADM_CONTROL_PLANES);
  if (!owner) return;
  const machines = all(state, MACHINES).filter(isControlPlane);
  const paused = ANNOTATION.paused in (owner.metadata.annotations ?? {});
  const act = isDeleting(owner) ? tearDown : reconcile;
  const own = (): Action | undefined => act(state, owner, machines);
  const actions = hasStackedKubeadm(state)
    ? withStackedEtcd(state, owner, machines, own)
    : [reportPause(state, owner, paused) ?? (paused ? undefined : own()), deleteBroken(state, machines)];
  for (const [what, run, ms = 200] of actions.filter((action) => action !== undefined)) {
    transitions.push({ name: `the KubeadmControlPlane ${what}`, ms, run });
  }
}

/** Here Quorate depends on when exactly it stops. So it goes on working until it has reported a pause. */
function withStackedEtcd(
  state: State,
  owner: KubeadmControlPlane,
  machines: Machine[],
  own: () => Action | undefined,
): (Action | undefined)[] {
  const report = reportPause(state, owner, ANNOTATION.paused in (owner.metadata.annotations ?? {}));
  const pause: Action | undefined = report && [report[0], report[1], NOTICES_PAUSE_MS];
  if (findCondition(owner, 'Paused')?.status === 'True') return [pause];
  const broken = machines.find((machine) => !isServing(state, machine) && mayRemediate(state, machines, machine));
  return [
    pause,
    reportRollout(state, owner, machines),
    own(),
    broken && [`remediates ${broken.metadata.name}`, () => remove(state, broken), HEALTH_CHECK_MS],
  ];
}

function reportRollout(state: State, owner: KubeadmControlPlane, machines: Machine[]): Action | undefined {
  const type = 'RollingOut';
  const status = machines.some((machine) => isOutdated(state, owner, machine)) ? 'True' : 'False';
  const observedGeneration = owner.metadata.generation;
  const shown = findCondition(owner, type);
  if (shown?.status === status && shown.observedGeneration === observedGeneration) return undefined;
  const reason = status === 'True' ? type : `Not${type}`;
  const condition = {
    type,
    status,
    reason,
    message: '',
    lastTransitionTime: timestamp(state),
    observedGeneration,
  } as const;
  const conditions = [...(owner.status?.conditions ?? []).filter((each) => each !== shown), condition];
  return [`reports ${reason}`, () => amend(state, owner, { status: { conditions } })];
}

/** It does nothing else in the reconcile in which this condition changes. */
function reportPause(state: State, owner: KubeadmControlPlane, paused: boolean): Action | undefined {
  if ((findCondition(owner, 'Paused')?.status === 'True') === paused) return undefined;
  const others = owner.status?.conditions?.filter(({ type }) => type !== 'Paused') ?? [];
  const condition = { type: 'Paused', status: 'True', reason: 'Paused', message: '' } as const;
  const status = { conditions: paused ? [...others, { ...condition, lastTransitionTime: timestamp(state) }] : others };
  return [paused ? 'is paused' : 'is unpaused', () => amend(state, owner, { status })];
}

const hasHook = ({ metadata }: Machine): boolean => ANNOTATION.kubeadmHook in (metadata.annotations ?? {});

function setHook(state: State, machine: Machine | undefined, value: '' | null): Action | undefined {
  if (!machine) return undefined;
  const metadata = { annotations: { [ANNOTATION.kubeadmHook]: value } };
  return [
    `${value === null ? 'releases' : 'hooks'} ${machine.metadata.name}`,
    () => amend(state, machine, { metadata }),
  ];
}

function tearDown(state: State, owner: KubeadmControlPlane, machines: Machine[]): Action | undefined {
  if (machines.length === 0) return ['is gone', () => amend(state, owner, { metadata: { finalizers: null } })];
  if (machines.length < all(state, MACHINES).length) return undefined;
  const undeleted = machines.find((machine) => !isDeleting(machine));
  return setHook(state, machines.find(hasHook), null) ?? (undeleted && deleteMachine(state, undeleted));
}

function reconcile(state: State, owner: KubeadmControlPlane, machines: Machine[]): Action | undefined {
  const { name } = owner.metadata;
  const isStacked = hasStackedKubeadm(state);
  if (!find(state, SECRETS, secretName(name, isStacked ? 'etcd' : 'apiserver-etcd-client'))) return undefined;
  if (!find(state, SECRETS, secretName(name, 'kubeconfig'))) {
    const metadata = { name: secretName(name, 'kubeconfig'), ownerReferences: [ownerReference(owner)] };
    return ['makes a kubeconfig', () => create(state, SECRETS, { metadata, stringData: { value: KUBECONFIG } })];
  }
  const unhooked = machines.find((machine) => !isDeleting(machine) && !hasHook(machine));
  const drained = machines.find((machine) => isDeleting(machine) && isDrained(machine) && hasHook(machine));
  const removal = isStacked ? removeMember(state, machines, drained) : undefined;
  if (removal) return removal === 'blocked' ? undefined : removal;
  if (unhooked || drained) return setHook(state, unhooked, '') ?? setHook(state, drained, null);
  const configuration = kubeadmConfigIn(state);
  // A first machine that was lost before anyone saw it serve may have left kubeadm-config in external etcd.
  const isNew = configuration === undefined || (!isStacked && !owner.status?.initialization);
  if (isNew && machines.length === 0) return createMachine(state, owner);
  if (configuration === undefined) return undefined;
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
  const { spec: config = spec.kubeadmConfigSpec } = find(state, KUBEADM_CONFIGS, machine.metadata.name) ?? {};
  return (
    machine.spec.version !== spec.version ||
    addedCommandsIn(config).join() !== addedCommandsIn(spec.kubeadmConfigSpec).join() ||
    !isDeepStrictEqual(config?.files, spec.kubeadmConfigSpec?.files) ||
    template !== spec.machineTemplate.spec.infrastructureRef.name ||
    (annotations[ANNOTATION.etcdEndpoints] ?? '') !== specEndpoints(spec).join() ||
    (ANNOTATION.remediateMachine in annotations && (spec.replicas === 1 || hasStackedKubeadm(state))) ||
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
      namespace: owner.metadata.namespace,
      labels: { [LABEL.clusterName]: owner.metadata.name, [LABEL.controlPlane]: '' },
      // Only the model and the simulator's checks read the endpoints here. Quorate reads the KubeadmConfig instead.
      annotations: { [ANNOTATION.etcdEndpoints]: specEndpoints(owner.spec).join(), [ANNOTATION.kubeadmHook]: '' },
      ownerReferences: [ownerReference(owner, 'controller')],
    };
    create(state, MACHINES, {
      metadata,
      spec: { clusterName: owner.metadata.name, version, infrastructureRef, bootstrap: { configRef: { name } } },
    });
  };
  return ['creates a Machine', run];
}
