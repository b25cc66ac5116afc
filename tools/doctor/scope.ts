import { WATCH_FILTER } from '../../lib/api/watch-filter.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { findContainer } from './deployments.ts';
import { attempt, failed, passed, type Outcome } from './finding.ts';
import type { Setup } from './setup.ts';

const WATCHER = 'app.kubernetes.io/name=quorate,app.kubernetes.io/component=watcher';

/** A cluster that Quorate is set to ignore gets no machine, and no status that would say why. */
export function checkScope(kube: KubeApi, { key, controlPlane, etcdCluster, maintenance }: Setup): Promise<Outcome[]> {
  return attempt('whether Quorate is set to manage this cluster', async () => {
    const { env = [] } = await findContainer(kube, WATCHER, 'watcher');
    const [namespace, filter] = ['QUORATE_NAMESPACE', 'QUORATE_WATCH_FILTER'].map(
      (variable) => env.findLast(({ name }) => name === variable)?.value,
    );
    if (namespace && namespace !== key.namespace) {
      const remedy = "Put the cluster there, or change the chart's `watchNamespace`.";
      return failed(`Quorate manages only the namespace ${namespace}.`, remedy);
    }
    const ignored = [maintenance ?? controlPlane, etcdCluster]
      .filter((owner) => owner !== undefined)
      .filter(({ metadata }) => filter && metadata.labels?.[WATCH_FILTER] !== filter);
    if (ignored.length === 0) return passed('Quorate is set to manage this cluster.');
    return ignored.map(({ kind, metadata }) =>
      failed(
        `Quorate ignores the ${kind} ${metadata.name}, which lacks the label ${WATCH_FILTER}=${filter}.`,
        "Add that label, or change the chart's `watchFilter`.",
      ),
    );
  });
}
