// The sandbox's provider, with machines that live in memory. Usage: provider.ts SANDBOX_DIR, from a parent process.
import { explain } from '../../../lib/process/errors.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { createLogger } from '../../../lib/process/log.ts';
import { runController } from '../../../tools/sandbox/control/controller.ts';
import { watchStores } from '../../../tools/sandbox/control/stores.ts';
import { layout } from '../../../tools/sandbox/layout.ts';
import { LocalClusters } from '../../../tools/sandbox/provider/local-cluster.ts';
import { LocalMachines } from '../../../tools/sandbox/provider/local-machine.ts';
import { networkOf } from '../../../tools/sandbox/network.ts';
import { SimulatedCluster } from './cluster.ts';
import { counts } from './endpoint.ts';

const paths = layout(process.argv[2]);
const [network] = networkOf(paths);
const log = createLogger('provider');
const byUid = new Map();

const instances = {
  find: (uid) => byUid.get(uid),
  takeOver: () => undefined,
  start(uid, { name, namespace, bootstrapData, balancer, onBootEnded }) {
    const place = { name, address: network.nextAddress(), providerID: `local:///${namespace}/${name}` };
    const instance = { ...place, balancer, state: { kind: 'booting' } };
    const end = (state) => {
      instance.state = state;
      if (state.cause) log.error({ machine: name, ...state }, 'boot failed');
      onBootEnded();
    };
    balancer.boot({ ...place, bootstrapData }).then(
      () => end({ kind: 'booted' }),
      (error) => end({ kind: 'failed', cause: explain(error) }),
    );
    return byUid.set(uid, instance).get(uid);
  },
  stop(uid) {
    byUid.get(uid)?.balancer.halt(byUid.get(uid).name);
    byUid.delete(uid);
  },
};

const { signal } = new AbortController();
const kube = new KubeClient(loadKubeConfig(paths.kubeconfig), { agent: 'sandbox', timeoutMs: 60_000 });
const stores = await watchStores(kube, log, signal);
const listen = (endpoint) => SimulatedCluster.listen(endpoint);
const balancers = new Map();
const clusters = new LocalClusters(stores, balancers, () => network.nextAddress(), listen);
const machines = new LocalMachines(stores, instances, clusters);
runController({ changes: stores.changes, log, signal }, stores.localClusters, (cluster) => clusters.reconcile(cluster));
runController({ changes: stores.changes, log, signal }, stores.localMachines, (machine) => machines.reconcile(machine));

process.on('disconnect', () => process.exit());
process.on('message', (what) => process.send(what === 'snapshot' ? [...balancers.values()][0].snapshot() : counts));
process.send(counts);
