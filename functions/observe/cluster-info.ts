import type { KubeApi } from '../../lib/kube/api.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { memoizeBy } from '../../lib/cache/memoize.ts';
import { supersededIn } from '../../lib/pki/certificates.ts';

/** A machine that joins takes the cluster's CA from here, for its kubelet. Only `kubeadm init` ever writes it. */
export const CLUSTER_INFO = { namespace: 'kube-public', name: 'cluster-info' } as const;

const CA_DATA = /(?<=certificate-authority-data: )\S+/;

const isSuperseded = memoizeBy(
  (data: string, ca: string) => `${data} ${ca}`,
  (data: string, ca: string) => supersededIn(Buffer.from(data, 'base64').toString(), ca) !== undefined,
);

export async function clusterInfoUpdate(
  workload: KubeApi,
  ca: string,
): Promise<{ resourceVersion?: string; kubeconfig: string } | undefined> {
  const stored = await workload.get(CONFIG_MAPS, CLUSTER_INFO);
  const kubeconfig = stored?.data?.['kubeconfig'] ?? '';
  const [data] = CA_DATA.exec(kubeconfig) ?? [];
  if (data === undefined || !isSuperseded(data, ca)) return undefined;
  const { resourceVersion } = stored?.metadata ?? {};
  return { resourceVersion, kubeconfig: kubeconfig.replace(CA_DATA, Buffer.from(ca).toString('base64')) };
}
