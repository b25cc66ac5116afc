import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { ETCD_CLIENT_FILES } from '../../../lib/api/kubeadm-config.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { renderEtcdCloudConfig } from '../../../lib/bootstrap/etcd.ts';
import { httpsUrl, peerUrl } from '../../../lib/etcd/endpoints.ts';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { bootCredentials, certificates } from './machine-inputs.ts';
import { asList, clusterObjects } from './manifests.ts';
import { answerRequest } from '../programs/member-certificates.ts';
import { endpointOf, nameOf } from '../sandbox/test-cluster.ts';
import { FROM } from './versions.ts';

/** Simulates EKS Anywhere's controllers, none of which runs here, as far as the objects that they leave behind. */

export const KUBEADM_HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup';
const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
const BOOTSTRAP = 'bootstrap.cluster.x-k8s.io';

/** A ConfigMap named `etcdadm` owns what the EtcdadmCluster would. Returns the manifests that a user would export. */
export async function buildLikeEksAnywhere(cluster) {
  const { name, namespace } = cluster.key;
  const [object, ...infrastructure] = clusterObjects(name, {}).slice(0, -1);
  object.spec.controlPlaneRef = { apiGroup: 'controlplane.cluster.x-k8s.io', kind: 'KubeadmControlPlane', name };
  await cluster.apply(object, ...infrastructure);
  const standIn = await cluster.kube.create(CONFIG_MAPS, { metadata: { name: 'etcdadm', namespace } });
  const ownerReferences = [ownerReference(standIn, 'controller')];
  await storeSecrets(cluster, ownerReferences);

  const endpoints = [];
  for (const suffix of ['x7k2p', 'b9qwn', 'm4dzt'])
    endpoints.push(await addMember(cluster, `${name}-etcd-${suffix}`, endpoints, ownerReferences));
  endpoints.sort();
  const kubeadmConfigSpec = {
    format: 'cloud-config',
    clusterConfiguration: { etcd: { external: { endpoints, ...ETCD_CLIENT_FILES } } },
    initConfiguration: { nodeRegistration: { imagePullPolicy: 'IfNotPresent' } },
  };
  await addServer(cluster, `${name}-r5tvc`, kubeadmConfigSpec);
  return exported(object, endpoints, kubeadmConfigSpec);
}

async function storeSecrets(cluster, ownerReferences) {
  const { name } = cluster.key;
  const admin = (issuer, commonName) =>
    issueCertificate(issuer, { commonName, organization: 'system:masters', usages: ['client'], days: 365 });
  const etcdCa = await createCa('etcd', 3650, 'RSA-2048');
  const client = await admin(etcdCa, `${name}-kube-apiserver-etcd-client`);
  await cluster.storeSecret('managed-etcd', tlsData(etcdCa), { ownerReferences });
  await cluster.storeSecret('etcd', { 'tls.crt': etcdCa.cert }, { ownerReferences });
  await cluster.storeSecret('apiserver-etcd-client', tlsData(client), { ownerReferences });

  const { ca, proxy, serviceAccount: sa } = certificates;
  for (const [purpose, pair] of Object.entries({ ca, proxy, sa })) await cluster.storeSecret(purpose, tlsData(pair));
  const { host, port } = await cluster.until(
    'it has an endpoint',
    async () => (await cluster.get('cluster')).spec.controlPlaneEndpoint,
  );
  const access = { clusterName: name, server: httpsUrl(host, port), caCert: ca.cert, userName: 'admin' };
  await cluster.storeSecret('kubeconfig', { value: renderKubeConfig({ ...access, client: await admin(ca, 'admin') }) });
}

async function addMember(cluster, name, endpoints, ownerReferences) {
  const start = endpoints.length === 0 ? { kind: 'found', token: name } : { kind: 'join', endpoints };
  const ca = await cluster.etcdCa();
  const value = renderEtcdCloudConfig({
    name,
    spec: { version: FROM.etcd },
    ...(await bootCredentials(ca, name)),
    start,
  });
  await cluster.storeSecret(`data-${name}`, { value, format: 'cloud-config' });
  const labels = { [LABEL.etcdadmCluster]: `${cluster.key.name}-etcd` };
  const configRef = { apiGroup: BOOTSTRAP, kind: 'EtcdadmConfig', name };
  const bootstrap = { configRef, dataSecretName: `${cluster.key.name}-data-${name}` };
  const machine = await boot(cluster, { name, labels, ownerReferences }, { bootstrap });
  const [{ address }] = machine.status.addresses;
  const options = { ca, seconds: 365 * 86_400 };
  await cluster.atMember(endpoints[0] ?? endpointOf(machine), (voter) =>
    answerRequest(voter, { name, address }, options),
  );
  if (endpoints.length > 0) await admit(cluster, endpoints[0], peerUrl(address));
  const serves = () => cluster.atMember(endpointOf(machine), (member) => member.proveQuorum());
  await cluster.until(`${name} serves`, () => serves().then(() => true));
  return endpointOf(machine);
}

function admit(cluster, endpoint, url) {
  return cluster.until(`${url} votes`, () =>
    cluster.atMember(endpoint, async (voter) => {
      const member = (await voter.listMembers()).find(({ peerUrls }) => peerUrls.includes(url));
      if (member?.learner === false) return true;
      return member ? voter.promote(member.id) : voter.addLearner(url);
    }),
  );
}

async function addServer(cluster, name, spec) {
  const config = { apiVersion: `${BOOTSTRAP}/v1beta2`, kind: 'KubeadmConfig', metadata: { name: `${name}-c` }, spec };
  await cluster.apply(config);
  const labels = { [LABEL.controlPlane]: '', [LABEL.controlPlaneName]: cluster.key.name };
  const bootstrap = { configRef: { apiGroup: BOOTSTRAP, kind: config.kind, name: nameOf(config) } };
  await boot(cluster, { name, labels, annotations: { [KUBEADM_HOOK]: '' } }, { bootstrap, version: FROM.kubernetes });
}

async function boot(cluster, metadata, spec) {
  const { name: clusterName } = cluster.key;
  const infrastructureRef = { apiGroup: INFRASTRUCTURE, kind: 'LocalMachine', name: `${metadata.name}-1700000000` };
  await cluster.apply(
    {
      apiVersion: `${INFRASTRUCTURE}/v1alpha1`,
      kind: 'LocalMachine',
      metadata: { name: infrastructureRef.name, annotations: { [ANNOTATION.clonedFromName]: clusterName } },
      spec: {},
    },
    {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Machine',
      metadata: { ...metadata, labels: { ...metadata.labels, [LABEL.clusterName]: clusterName } },
      spec: { clusterName, infrastructureRef, ...spec },
    },
  );
  return cluster.until(`${metadata.name} has booted`, async () =>
    (await cluster.allMachines()).find((each) => nameOf(each) === metadata.name && each.status?.addresses),
  );
}

function exported(cluster, endpoints, kubeadmConfigSpec) {
  const name = nameOf(cluster);
  const template = { apiVersion: `${INFRASTRUCTURE}/v1alpha1`, kind: 'LocalMachineTemplate', name };
  const etcd = { apiVersion: 'etcdcluster.cluster.x-k8s.io/v1beta1', kind: 'EtcdadmCluster' };
  return asList(
    { ...cluster, spec: { ...cluster.spec, managedExternalEtcdRef: { ...etcd, name: `${name}-etcd` } } },
    {
      ...etcd,
      metadata: { name: `${name}-etcd` },
      spec: {
        replicas: endpoints.length,
        infrastructureTemplate: template,
        etcdadmConfigSpec: { format: 'cloud-config', cloudInitConfig: { version: FROM.etcd } },
      },
      status: { endpoints: endpoints.join(',') },
    },
    {
      apiVersion: 'controlplane.cluster.x-k8s.io/v1beta1',
      kind: 'KubeadmControlPlane',
      metadata: { name },
      spec: {
        replicas: 1,
        version: FROM.kubernetes,
        machineTemplate: { infrastructureRef: template },
        kubeadmConfigSpec,
      },
    },
  );
}
