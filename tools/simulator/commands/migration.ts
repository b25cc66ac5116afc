import { z } from 'zod';
import type { Machine } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { ownerReference, type KubeObject } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, CRDS, SECRETS } from '../../../lib/kube/resources.ts';
import { copyOf } from '../cluster/copies.ts';
import { create, patch } from '../../model/api-server.ts';
import { memberOn } from '../../model/etcd.ts';
import { all, amend, remove, store } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import * as query from '../cluster/queries.ts';
import { recordedEndpoints } from '../cluster/record.ts';
import type { Simulation } from '../engine/simulation.ts';
import { command, required, Role, serverCommand } from './command.ts';
import { ownerOf } from './edits.ts';

/** The commands by which a cluster comes to Quorate from elsewhere, and leaves it. */

const withoutQuorate = (entries: Record<string, string> = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(entries).filter(([key]) => !/quorate/.test(key)));
const forceDelete = (state: State, object: KubeObject): void =>
  remove(state, amend(state, object, { metadata: { finalizers: null } }));

function createOwners(state: State, { etcd, cp }: NonNullable<Simulation['orphanedSpecs']>): void {
  const ownerReferences = [ownerReference(ownerOf(state, 'cluster'), 'controller')];
  if (etcd) create(state, query.KINDS.etcd, { metadata: KEY, spec: etcd });
  if (cp) create(state, query.KINDS.cp, { metadata: { ...KEY, ownerReferences }, spec: cp });
}

function disown(state: State, machine: Machine, role: query.Role): void {
  const oldOwner = role === 'etcd' ? LABEL.etcdadmCluster : LABEL.controlPlaneName;
  const labels = { ...withoutQuorate(machine.metadata.labels), [oldOwner]: 'old' };
  const annotations = withoutQuorate(machine.metadata.annotations);
  const endpoints = query.annotationOf(machine, ANNOTATION.etcdEndpoints);
  if (endpoints !== undefined) annotations[ANNOTATION.etcdEndpoints] = endpoints;
  store(state, { ...machine, metadata: { ...machine.metadata, labels, annotations, ownerReferences: undefined } });
}

export const MIGRATION = {
  /** Makes the cluster look as `etcdadm` leaves it, or its etcd as if built `by-hand`, and applies new objects. */
  inherit: command([z.enum(['etcdadm', 'by-hand'])], ({ state }, how) => {
    const [etcd, cp] = [query.objectOf(state, 'etcd'), ownerOf(state, 'cp')];
    const endpoints = recordedEndpoints(state).slice(0, 1);
    for (const role of query.ROLES) {
      for (const machine of query.machinesOf(state, role)) {
        if (role === 'etcd' && how === 'by-hand') forceDelete(state, machine);
        else disown(state, machine, role);
      }
    }
    for (const secret of all(state, SECRETS).filter(({ metadata }) => !metadata.name.endsWith('-bootstrap')))
      amend(state, secret, { metadata: { ownerReferences: null, labels: { [LABEL.managedBy]: null } } });
    for (const part of ['ModelMachine', 'KubeadmConfig'].flatMap((kind) => all(state, { kind })))
      amend(state, part, { metadata: { ownerReferences: null } });
    if (etcd) forceDelete(state, etcd);
    forceDelete(state, cp);
    remove(state, all(state, CONFIG_MAPS)[0]);
    createOwners(state, {
      etcd: etcd && { ...etcd.spec, adopt: { endpoints, authoritySecretRef: { name: `${KEY.name}-managed-etcd` } } },
      cp: cp.spec,
    });
  }),
  /** Confirms an adoption with this cluster ID, or with the one in status. */
  confirm: command([z.string().optional()], ({ state }, given) => {
    const clusterID = required(given ?? ownerOf(state, 'etcd').status?.clusterID, 'status has no cluster ID');
    patch(state, query.KINDS.etcd, KEY.name, { spec: { adopt: { clusterID } } });
  }),
  /** A backup tool copies the management cluster's objects. */
  'back-up-objects': command([], (simulation) => (simulation.objectBackup = simulation.state.management)),
  /** The copies are restored into an empty management cluster, whatever has happened since. */
  'restore-objects': command([], ({ state, objectBackup }) => {
    const { [CRDS.kind]: definitions = [], ...rest } = required(objectBackup, 'the objects were not backed up');
    state.management = { [CRDS.kind]: definitions };
    for (const object of Object.values(rest).flat()) create(state, object, copyOf(object));
    amend(state, ownerOf(state, 'cluster'), { status: { initialization: { infrastructureProvisioned: true } } });
  }),
  /** A person destroys a server that has no Machine, and deletes its Node. */
  destroy: serverCommand([], ({ state }, { machine }) => {
    state.servers = state.servers.filter((server) => server.machine !== machine);
    state.nodes = state.nodes.filter((node) => node.machine !== machine);
  }),
  /** A person destroys the servers that have neither a Machine nor a member any more. */
  'destroy-unused-servers': command([], ({ state }) => {
    const used = state.servers.filter((server) => query.machineNamed(state, server.machine) || memberOn(state, server));
    required(used.length < state.servers.length, 'every server is in use');
    state.servers = used;
  }),
  /** Deletes the EtcdCluster or the ControlPlane with `deletionPolicy: Orphan`. */
  orphan: command([Role], (simulation, role) => {
    const { state } = simulation;
    const owner = patch(state, ownerOf(state, role), KEY.name, { spec: { deletionPolicy: 'Orphan' } });
    simulation.orphanedSpecs = { ...simulation.orphanedSpecs, [role]: owner.spec };
    remove(state, owner);
  }),
  'delete-etcd': command([], ({ state }) => remove(state, ownerOf(state, 'etcd'))),
  'recreate-owner': command([Role], ({ state, orphanedSpecs }, role) =>
    createOwners(state, { [role]: required(orphanedSpecs?.[role], 'it was not deleted by "orphan"') }),
  ),
};
