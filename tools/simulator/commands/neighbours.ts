import { tlsData } from '../../../functions/build/secrets.ts';
import { reconcile } from '../../../functions/reconcile.ts';
import { create } from '../../model/api-server.ts';
import { all, amend, find } from '../../model/objects.ts';
import { modelClients, type Write } from '../../model/clients.ts';
import type { State } from '../../model/state.ts';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { LABEL, MANAGER } from '../../../lib/api/names.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { judgeOwnership } from '../invariants/ownership.ts';
import { note, report, type Simulation } from '../engine/simulation.ts';
import { objectOf } from '../cluster/queries.ts';
import { KEY } from '../cluster/manifests.ts';

/** Other clusters in the same namespace. Their objects exist, and their machines never boot. */

const PASSES = 12;
const SILENT = { debug() {}, info() {}, warn() {} };

/** Runs the real `reconcile` for the neighbour, on a copy of the world, and judges what it writes. */
async function runNeighbour(simulation: Simulation, state: State, name: string) {
  const gate = (perform, write?: Write) => {
    if (write) report(simulation, judgeOwnership(state, name, write));
    return Promise.try(perform);
  };
  for (let pass = 0; pass < PASSES; pass++) await reconcile(modelClients(state, gate), { ...KEY, name }, SILENT);
  const isIts = ({ metadata }) => metadata.labels?.[LABEL.clusterName] === name;
  simulation.neighbour = { EtcdCluster: all(state, ETCD_CLUSTERS).filter(isIts) };
  note(simulation, name, `has ${all(state, MACHINES).filter(isIts).length} Machines`);
}

export const NEIGHBOURS = {
  /** A Cluster with an EtcdCluster is applied beside this one. With `copied`, it still names this one's control plane. */
  async neighbour(simulation: Simulation, name, how) {
    const state = { ...simulation.state };
    const [own, etcd] = [objectOf(state, 'cluster'), objectOf(state, 'etcd')];
    if (!own || !etcd) return;
    const metadata = { ...KEY, name };
    const cluster = create(state, CLUSTERS, { metadata, spec: how === 'copied' ? own.spec : {} });
    amend(state, cluster, { status: { initialization: { infrastructureProvisioned: true } } });
    create(state, ETCD_CLUSTERS, { metadata, spec: { ...etcd.spec, clusterName: name } });
    await runNeighbour(simulation, state, name);
  },
  /** The Cluster `demo-managed` was here first, and has the CA of its stacked etcd in `demo-managed-etcd`. */
  async 'older-neighbour'({ state }: Simulation) {
    const labels = { [LABEL.clusterName]: `${KEY.name}-managed`, [LABEL.managedBy]: MANAGER };
    const metadata = { ...KEY, name: `${KEY.name}-managed-etcd`, labels };
    if (!find(state, SECRETS, metadata.name))
      create(state, SECRETS, { metadata, stringData: tlsData(await createCa('etcd-ca')) });
  },
};
