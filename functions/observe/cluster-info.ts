import { memoizeBy } from '../../lib/cache/memoize.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { caCertIn } from '../../lib/kube/config.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { supersededIn } from '../../lib/pki/certificates.ts';
import { publicKeyHashesIn } from '../../lib/pki/keys.ts';
import type { AggregationCas, ClusterInfo } from '../model/world.ts';

/** The ConfigMaps from which others learn the cluster's CAs. */

/** A machine that joins takes the cluster's CA from here, for its kubelet. Only `kubeadm init` ever writes it. */
export const CLUSTER_INFO = { namespace: 'kube-public', name: 'cluster-info' } as const;

/** Aggregated API servers trust the CAs in here. Each API server adds its own, and none removes one until it expires. */
export const AGGREGATION_CAS = { namespace: 'kube-system', name: 'extension-apiserver-authentication' } as const;
export const AGGREGATION_ENTRIES = { ca: 'client-ca-file', proxy: 'requestheader-client-ca-file' } as const;

const isSuperseded = memoizeBy(
  (trusted: string, ca: string) => `${trusted} ${ca}`,
  (trusted: string, ca: string) => supersededIn(trusted, ca) !== undefined,
);

export async function readClusterInfo(workload: KubeApi, ca: string): Promise<ClusterInfo | undefined> {
  const stored = await workload.get(CONFIG_MAPS, CLUSTER_INFO);
  const kubeconfig = stored?.data?.['kubeconfig'] ?? '';
  const trusted = caCertIn(kubeconfig);
  if (!stored || trusted === '') return undefined;
  const { resourceVersion } = stored.metadata;
  return { resourceVersion, kubeconfig, keys: publicKeyHashesIn(trusted), isSuperseded: isSuperseded(trusted, ca) };
}

export async function readAggregationCas(workload: KubeApi): Promise<AggregationCas> {
  const { data = {} } = (await workload.get(CONFIG_MAPS, AGGREGATION_CAS)) ?? {};
  const keysIn = (entry: string): string[] => publicKeyHashesIn(data[entry] ?? '');
  return { ca: keysIn(AGGREGATION_ENTRIES.ca), proxy: keysIn(AGGREGATION_ENTRIES.proxy) };
}
