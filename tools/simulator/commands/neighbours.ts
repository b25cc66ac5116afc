import { pino } from 'pino';
import { z } from 'zod';
import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { LABEL, MANAGER } from '../../../lib/api/names.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { create } from '../../model/api-server.ts';
import { modelClients, type Gate } from '../../model/clients.ts';
import { all, amend } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import { objectOf } from '../cluster/queries.ts';
import { note, report, type Simulation } from '../engine/simulation.ts';
import { checkOwnership } from '../invariants/ownership.ts';
import { command, required } from './command.ts';

/** Other clusters in the same namespace. Their objects exist, and their machines never boot. */

const RECONCILES = 12;
const SILENT = pino({ enabled: false }, { write() {} });

/** Runs the real `reconcile` for the neighbour, on a copy of the state, and checks what it writes. */
async function runNeighbour(simulation: Simulation, state: State, name: string): Promise<void> {
  const gate: Gate = (perform, write) => {
    if (write) report(simulation, checkOwnership(state, name, write));
    return Promise.try(perform);
  };
  for (let left = RECONCILES; left > 0; left--) await reconcile(modelClients(state, gate), { ...KEY, name }, SILENT);
  const isIts = ({ metadata }: KubeObject): boolean => metadata.labels?.[LABEL.clusterName] === name;
  simulation.neighbour = all(state, ETCD_CLUSTERS).find(isIts);
  note(simulation, name, `has ${all(state, MACHINES).filter(isIts).length} Machines`);
}

export const NEIGHBOURS = {
  /** A Cluster with an EtcdCluster is applied beside this one. With `copied`, it still names this one's control plane. */
  neighbour: command([z.string(), z.literal('copied').optional()], async (simulation, name, how) => {
    const state = { ...simulation.state };
    const own = required(objectOf(state, 'cluster'), 'there is no Cluster');
    const etcd = required(objectOf(state, 'etcd'), 'there is no EtcdCluster');
    const metadata = { ...KEY, name };
    const cluster = create(state, CLUSTERS, { metadata, spec: how === 'copied' ? own.spec : {} });
    amend(state, cluster, { status: { initialization: { infrastructureProvisioned: true } } });
    create(state, ETCD_CLUSTERS, { metadata, spec: { ...etcd.spec, clusterName: name, initialBackup: undefined } });
    await runNeighbour(simulation, state, name);
  }),
  /** The Cluster `demo-managed` was here first, and has the CA of its stacked etcd in `demo-managed-etcd`. */
  'older-neighbour': command([], async ({ state }) => {
    const labels = { [LABEL.clusterName]: `${KEY.name}-managed`, [LABEL.managedBy]: MANAGER };
    const metadata = { ...KEY, name: `${KEY.name}-managed-etcd`, labels };
    create(state, SECRETS, { metadata, stringData: tlsData(await createCa('etcd-ca')) });
  }),
};
