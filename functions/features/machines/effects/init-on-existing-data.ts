import type { KubeadmConfigSpec } from '../../../../lib/api/kubeadm-config.ts';
import { kubernetesVersion } from '../../../../lib/api/versions.ts';
import { httpsUrl } from '../../../../lib/etcd/endpoints.ts';
import { emptyDataDirCheck } from '../../../../lib/kubeadm/restore-stacked.ts';
import { renderWithinUserDataLimit } from '../../../../lib/kubeadm/user-data-limit.ts';
import type { StepContext } from '../../../effects/step.ts';
import type { InitialData } from '../../../model/step.ts';
import { resolveSecrets } from '../../../observe/host-secrets.ts';
import { keyPairIn } from '../../../observe/secrets.ts';
import { storeBootstrapData } from './bootstrap-secret.ts';
import type { MachineParts, MachinePlan } from './objects.ts';
import { snapshotRestore } from './snapshot-restore.ts';

/**
 * The bootstrap data of a machine that runs `kubeadm init` on an external etcd that holds data, or with a `seed` on a
 * stacked etcd that it first restores. Quorate renders it itself. The bootstrap provider's `kubeadm init` would overwrite
 * what etcd holds, and for a Cluster that has been initialised it renders only joins, which need an API server.
 */
export async function initOnExistingData(
  context: StepContext,
  plan: MachinePlan,
  { version, kubeadm }: { version: string; kubeadm: KubeadmConfigSpec },
  seed?: InitialData,
): Promise<MachineParts['bootstrap']> {
  const { clients, world, secrets } = context;
  const { controlPlaneEndpoint: { host = '', port = 0 } = {}, clusterNetwork } = world.cluster?.spec ?? {};
  // `kubeadm init` asks every external endpoint for its version, and fails if one is down although quorum holds.
  const spec = ignoringCheck(kubeadm, seed ? emptyDataDirCheck(kubeadm) : 'ExternalEtcdVersion');
  const etcdCa = keyPairIn(secrets.etcd);
  const data = renderWithinUserDataLimit({
    spec: await resolveSecrets(clients.kube, world.key.namespace, spec, version),
    version: kubernetesVersion(version),
    cluster: {
      name: world.key.name,
      endpoint: `${new URL(httpsUrl(host, port)).hostname}:${port}`,
      network: clusterNetwork,
    },
    certificates: {
      ca: keyPairIn(secrets.ca),
      proxy: keyPairIn(secrets.proxy),
      serviceAccount: keyPairIn(secrets.sa),
      etcdCaCert: etcdCa.cert,
      ...(seed ? { etcdCaKey: etcdCa.key } : { etcdClient: keyPairIn(secrets['apiserver-etcd-client']) }),
    },
    start: {
      kind: 'init',
      onExistingData: true,
      restore: seed && (await snapshotRestore(context, plan.machine, seed)),
    },
  });
  return (await storeBootstrapData(context, plan, data)).bootstrap;
}

function ignoringCheck(spec: KubeadmConfigSpec, check: string): KubeadmConfigSpec {
  const given = spec.initConfiguration?.nodeRegistration;
  const checks = given?.ignorePreflightErrors ?? [];
  // kubeadm refuses `all` beside any other.
  if (checks.some((each) => ['all', check.toLowerCase()].includes(each.toLowerCase()))) return spec;
  const nodeRegistration = { ...given, ignorePreflightErrors: [...checks, check] };
  return { ...spec, initConfiguration: { ...spec.initConfiguration, nodeRegistration } };
}
