import { create, patch } from '../../model/api-server.ts';
import { memberOn } from '../../model/etcd.ts';
import { all, amend, remove, store } from '../../model/objects.ts';
import { ANNOTATION, GROUP, LABEL } from '../../../lib/api/names.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, CRDS, SECRETS } from '../../../lib/kube/resources.ts';
import { copyOf } from '../../../test/support/sandbox/copies.ts';
import type { Simulation } from '../engine/simulation.ts';
import * as truth from '../cluster/queries.ts';
import { KEY } from '../cluster/manifests.ts';

/** The commands by which a cluster comes to Quorate from elsewhere, and leaves it. */

const foreign = (marks = {}) => Object.fromEntries(Object.entries(marks).filter(([key]) => !/quorate/.test(key)));
const vanish = (state, object) => remove(state, amend(state, object, { metadata: { finalizers: null } }));

function anew(state, role, spec) {
  const ownerReferences = role === 'cp' ? [ownerReference(truth.objectOf(state, 'cluster'), 'controller')] : undefined;
  create(state, truth.KINDS[role], { metadata: { ...KEY, ownerReferences }, spec });
}

function disown(state, machine, role) {
  const { labels, annotations } = machine.metadata;
  const theirs = role === 'etcd' ? { [LABEL.etcdadmCluster]: 'old' } : { [LABEL.controlPlaneName]: 'old' };
  const kept = { [ANNOTATION.etcdEndpoints]: annotations[ANNOTATION.etcdEndpoints] };
  const marks = { labels: { ...foreign(labels), ...theirs }, annotations: { ...foreign(annotations), ...kept } };
  store(state, { ...machine, metadata: { ...machine.metadata, ...marks, ownerReferences: undefined } });
}

export const MIGRATION = {
  /** Makes the cluster look as `etcdadm` leaves it, or its etcd as if built `by-hand`, and applies new objects. */
  inherit({ state }: Simulation, how) {
    const owners = truth.ROLES.flatMap((role) =>
      truth.objectOf(state, role) ? [[role, truth.objectOf(state, role)]] : [],
    );
    const endpoints = truth.recordedEndpoints(state).slice(0, 1);
    for (const role of truth.ROLES) {
      for (const machine of truth.machinesOf(state, role)) {
        if (role === 'etcd' && how === 'by-hand') vanish(state, machine);
        else disown(state, machine, role);
      }
    }
    for (const secret of all(state, SECRETS).filter(({ metadata }) => !metadata.name.endsWith('-bootstrap')))
      amend(state, secret, { metadata: { ownerReferences: null, labels: { [LABEL.managedBy]: null } } });
    for (const part of ['ModelMachine', 'KubeadmConfig'].flatMap((kind) => all(state, { kind })))
      amend(state, part, { metadata: { ownerReferences: null } });
    for (const [, owner] of owners) vanish(state, owner);
    remove(state, all(state, CONFIG_MAPS)[0]);
    const adopt = { endpoints, authoritySecretRef: { name: `${KEY.name}-managed-etcd` } };
    for (const [role, { spec }] of owners) anew(state, role, role === 'etcd' ? { ...spec, adopt } : spec);
  },
  confirm({ state }: Simulation, clusterID = truth.objectOf(state, 'etcd').status.clusterID) {
    patch(state, truth.KINDS.etcd, KEY.name, { spec: { adopt: { clusterID } } });
  },
  /** A backup tool copies the management cluster's objects. */
  copy: (simulation: Simulation) => (simulation.copy = simulation.state.management),
  /** They are restored into an empty management cluster, whatever has happened since. */
  'restore-copy'({ state, copy }: Simulation) {
    const { [CRDS.kind]: definitions, ...rest } = copy;
    state.management = { [CRDS.kind]: definitions };
    for (const object of Object.values(rest).flat()) create(state, object, copyOf(object));
    amend(state, truth.objectOf(state, 'cluster'), { status: { initialization: { infrastructureProvisioned: true } } });
  },
  /** A person destroys a host that has no Machine, and deletes its Node. */
  destroy({ state }: Simulation, target) {
    const { machine } = truth.serverFor(state, target);
    state.servers = state.servers.filter((server) => server.machine !== machine);
    state.nodes = state.nodes.filter((node) => node.machine !== machine);
  },
  /** A person switches off the hand-built servers whose members have been removed. */
  scrap: ({ state }: Simulation) =>
    (state.servers = state.servers.filter((each) => truth.machineNamed(state, each.machine) || memberOn(state, each))),
  leave(simulation: Simulation, role) {
    const { state } = simulation;
    const owner = patch(state, truth.KINDS[role], KEY.name, { spec: { deletionPolicy: 'Orphan' } });
    simulation.memory = { ...simulation.memory, left: { ...simulation.memory.left, [role]: owner.spec } };
    remove(state, owner);
  },
  'delete-etcd': ({ state }: Simulation) => remove(state, truth.objectOf(state, 'etcd')),
  'come-back': ({ state, memory }: Simulation, role) => anew(state, role, memory.left[role]),
};

/** What still ties a Machine or a Secret to one of Quorate's objects. */
export function ties(state): string[] {
  return [...all(state, { kind: 'Machine' }), ...all(state, SECRETS)].flatMap(({ metadata }) => {
    const owned = metadata.ownerReferences?.some(({ apiVersion }) => apiVersion.startsWith(GROUP));
    return owned || ANNOTATION.memberHook in (metadata.annotations ?? {}) ? metadata.name : [];
  });
}
