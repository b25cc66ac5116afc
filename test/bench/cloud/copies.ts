// Runs copies of a simulated cluster, with no provider. Usage: copies.ts SANDBOX_DIR, from a parent process.
import { layout } from '../../../tools/sandbox/layout.ts';
import { answerParent } from '../messages.ts';
import { SimulatedCluster } from './cluster.ts';
import { copier } from './copy.ts';
import { counts } from './endpoint.ts';
import { useRealMetrics } from './etcd-metrics.ts';
import { managementEtcd, metricsOfManagementEtcd } from './management-etcd.ts';

const AT_ONCE = 8;
// A kubelet writes its Node's status this often, even if nothing has changed.
const NODE_STATUS_MS = 5 * 60_000;

const paths = layout(process.argv[2]);
const clusters = new Map();

answerParent({
  async create(original, indexes) {
    useRealMetrics(await metricsOfManagementEtcd(paths));
    const [copy, etcd, left] = [await copier(original), managementEtcd(paths), indexes.values()];
    const work = async () => {
      for (const index of left) {
        const { objects, workload } = copy(index);
        const success = Object.entries(objects).map(([key, object]) => ({
          request_put: { key: Buffer.from(key), value: Buffer.from(JSON.stringify(object)) },
        }));
        const [cluster] = await Promise.all([SimulatedCluster.from(workload), etcd.kv.txn({ success })]);
        clusters.set(index, cluster);
        const report = () => cluster.reportNodes();
        setTimeout(() => (report(), setInterval(report, NODE_STATUS_MS)), Math.random() * NODE_STATUS_MS);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    etcd.close();
  },
  counts: () => counts,
  longestSilences: () => [...clusters.values()].map((cluster) => cluster.takeLongestSilence()),
  killMember: (index, how) => clusters.get(index)?.killMember(how),
});
