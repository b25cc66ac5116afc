import { z } from 'zod';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import type { ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import type { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { hasAnnotation, type KubeObject, type ObjectMeta } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { patch } from '../../model/api-server.ts';
import { kubeadmConfigIn } from '../../model/boot.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { all, amend, remove, type Patch } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY, TEMPLATE_FLAWS } from '../cluster/manifests.ts';
import { KINDS, machineNamed, machineOf, objectOf, shortName } from '../cluster/queries.ts';
import type { Simulation } from '../engine/simulation.ts';
import { command, Count, parseWord, required, Role, serverCommand, type Command } from './command.ts';

/** What a person does to the cluster's objects. */

export const OTHER_HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/someone-else';

const Pausable = z.enum([...Role.options, 'cluster']);
const Template = z.enum(Object.keys(TEMPLATE_FLAWS));
const Field = z.enum([
  'version',
  'replicas',
  'template',
  'max-surge',
  'rollout-paused',
  'rollout-now',
  'endpoint-mode',
]);
const Annotation = z.enum(['upgrading', 'upgrade-complete', 'manual']).transform(
  (name) =>
    ({
      upgrading: ANNOTATION.upgrading,
      'upgrade-complete': ANNOTATION.upgradeComplete,
      manual: ANNOTATION.manualOrchestration,
    })[name],
);

type SpecChange = Patch<EtcdClusterSpec> & Patch<ControlPlaneSpec>;

const CHANGES: Record<z.infer<typeof Field>, (word: string | undefined, now: number) => SpecChange> = {
  version: (word) => ({ version: parseWord(z.string(), word) }),
  replicas: (word) => ({ replicas: parseWord(Count, word) as SpecChange['replicas'] }),
  template: (word) => ({ machineTemplate: { spec: { infrastructureRef: { name: parseWord(Template, word) } } } }),
  'max-surge': (word) => ({ rollout: { strategy: { rollingUpdate: { maxSurge: parseWord(Count, word) } } } }),
  'rollout-paused': (word) => ({ rollout: { paused: parseWord(z.stringbool(), word) } }),
  'rollout-now': (_, now) => ({ rollout: { after: new Date(now).toISOString() } }),
  'endpoint-mode': (word) => ({ endpointMode: parseWord(z.enum(['Direct', 'Stable']), word) }),
};

/** An embedded EtcdCluster is changed through its template in the ControlPlane. */
export function changeSpec(state: State, role: z.infer<typeof Role>, spec: SpecChange): void {
  const controlPlane = objectOf(state, 'cp');
  if (role === 'etcd' && controlPlane?.spec.etcdClusterTemplate) {
    patch(state, KINDS.cp, KEY.name, { spec: { etcdClusterTemplate: { spec } } });
  } else {
    patch(state, ownerOf(state, role), KEY.name, { spec });
  }
}

export const ownerOf = <R extends keyof typeof KINDS>(
  state: State,
  role: R,
): NonNullable<ReturnType<typeof objectOf<R>>> => required(objectOf(state, role), `there is no ${role} object`);

/** The model runs no validation, so this stands in for the rule on the size of a stacked control plane. */
function isValidSize({ kubeadmConfigSpec, rollout }: ControlPlaneSpec, replicas: number): boolean {
  if (kubeadmConfigSpec?.clusterConfiguration?.etcd) return true;
  return replicas % 2 === 1 && (replicas >= 3 || rollout?.strategy?.rollingUpdate?.maxSurge !== 0);
}

function annotate(state: State, object: KubeObject | undefined, name: string, value: string | null): void {
  if (object) patch(state, object, KEY.name, { metadata: { annotations: { [name]: value } } });
}

/** `what` is a role, `cluster` or a Machine's name. Returns whether anything changed. */
export function setPause(simulation: Simulation, what: string, paused: boolean): boolean {
  const { state, memory } = simulation;
  if (paused === (memory.pauses[what] !== undefined)) return false;
  const value = paused ? 'true' : null;
  const machine = machineNamed(state, what);
  if (machine) amend(state, machine, { metadata: { annotations: { [ANNOTATION.paused]: value } } });
  else if (what === 'etcd' || what === 'cp') annotate(state, objectOf(state, what), ANNOTATION.paused, value);
  else if (what === 'cluster' && objectOf(state, what)) patch(state, KINDS.cluster, KEY.name, { spec: { paused } });
  simulation.memory = { ...memory, pauses: { ...memory.pauses, [what]: paused ? state.serial : undefined } };
  return true;
}

const editMachine = (metadata: Patch<ObjectMeta>): Command =>
  serverCommand([], ({ state }, server) => amend(state, machineOf(state, server), { metadata }));

export const EDITS = {
  set: command([Role, Field, z.string().optional()], ({ state }, role, field, word) => {
    const change = CHANGES[field](word, state.now);
    if (role === 'cp' && field === 'replicas')
      required(isValidSize(ownerOf(state, 'cp').spec, Number(word)), 'validation would refuse that size');
    if (field === 'endpoint-mode') required(role === 'etcd', 'only an EtcdCluster has that field');
    changeSpec(state, role, change);
  }),
  pause: command([Pausable], (simulation, what) =>
    required(ownerOf(simulation.state, what) && setPause(simulation, what, true), 'it is paused already'),
  ),
  'pause-machine': serverCommand([], (simulation, { machine }) =>
    required(setPause(simulation, machine, true), 'it is paused already'),
  ),
  resume: command([Pausable], (simulation, what) => required(setPause(simulation, what, false), 'it is not paused')),
  annotate: command([Role, Annotation], ({ state }, role, name) => annotate(state, ownerOf(state, role), name, 'true')),
  unannotate: command([Role, Annotation], ({ state }, role, name) => annotate(state, ownerOf(state, role), name, null)),
  'delete-cluster': command([], ({ state }) => remove(state, ownerOf(state, 'cluster'))),
  delete: serverCommand([], (simulation, server) => {
    const { state, memory } = simulation;
    const machine = machineOf(state, server);
    // Until a KubeadmControlPlane resumes after a restore, its new Machine has no hook that would show who deleted it.
    if (hasStackedKubeadm(state) && server.restoresFrom && !hasAnnotation(machine, ANNOTATION.kubeadmHook))
      simulation.memory = { ...memory, deletedByOthers: [...(memory.deletedByOthers ?? []), server.machine] };
    remove(state, machine);
  }),
  /** Unlike `delete`, this finds a Machine that has no server. */
  'delete-machine': command([z.string()], ({ state }, name) => {
    const machine = all(state, MACHINES).find(({ metadata }) => shortName(metadata.name) === name);
    remove(state, required(machine, 'there is no such Machine'));
  }),
  'mark-for-remediation': editMachine({ annotations: { [ANNOTATION.remediateMachine]: '' } }),
  'skip-remediation': editMachine({ annotations: { [ANNOTATION.skipRemediation]: '' } }),
  /** A MachineHealthCheck asks the Machine's owner to remediate it, and a KubeadmControlPlane may put that off. */
  'fail-health-check': serverCommand([z.literal('put-off').optional()], ({ state }, server, putOff) => {
    const message = putOff ? 'Failed to check etcd cluster health before remediation' : 'Waiting for remediation';
    const conditions = ['HealthCheckSucceeded', 'OwnerRemediated'].map((type) => ({
      type,
      status: 'False' as const,
      message,
    }));
    amend(state, machineOf(state, server), { status: { conditions } });
  }),
  'pass-health-check': serverCommand([], ({ state }, server) =>
    amend(state, machineOf(state, server), {
      status: { conditions: [{ type: 'HealthCheckSucceeded', status: 'True' }] },
    }),
  ),
  'mark-for-deletion': editMachine({ annotations: { [ANNOTATION.deleteMachine]: '' } }),
  'remove-retiring-label': editMachine({ labels: { [LABEL.retiring]: null } }),
  'remove-role-label': editMachine({ labels: { [LABEL.etcdCluster]: null, [LABEL.controlPlane]: null } }),
  /** Another controller adds a pre-terminate hook. */
  hook: editMachine({ annotations: { [OTHER_HOOK]: '' } }),
  unhook: editMachine({ annotations: { [OTHER_HOOK]: null } }),
  /** Gives it a dead endpoint and an unknown key. */
  'edit-kubeadm-config': command([], ({ state }) => {
    const stored = required(all(state, CONFIG_MAPS, 'workload')[0], 'there is no kubeadm-config');
    const text = `${kubeadmConfigIn(state)?.replace(/https:\/\/[\d.]+/, 'https://10.9.9.9')}unknownKey: kept\n`;
    amend(state, stored, { data: { ClusterConfiguration: text } }, 'workload');
  }),
};
