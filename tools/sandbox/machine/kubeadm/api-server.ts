import { join } from 'node:path';
import { Agent, request } from 'undici';
import { KUBERNETES_PKI } from '../../../../lib/kubeadm/bootstrap-data.ts';
import { toYaml } from '../../../../lib/kubeadm/format.ts';
import type { Host } from '../host.ts';
import { hostPath } from '../image/image.ts';
import type { StaticPod } from '../kubelet/static-pod.ts';
import { keepTrying } from '../patience.ts';
import { directoryOf } from '../versions.ts';
import { AGENT } from './admin.ts';
import type { EtcdAccess } from './configuration.ts';
import { commandLine } from './flags.ts';
import { certFile, issue, keyFile } from './pki.ts';
import type { Plan } from './plan.ts';

const AUDIT_POLICY_FILE = '/etc/kubernetes/sandbox-audit-policy.yaml';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
};
const PROBE_TIMEOUT_MS = 2000;

/** Starts kube-apiserver, and resolves once it is ready. */
export async function startApiServer(host: Host, plan: Plan, etcd: EtcdAccess): Promise<StaticPod> {
  const { kubernetesVersion: version, imageRepository, apiServer } = plan.cluster;
  const program = join(directoryOf(host.options.programs, 'kubernetes', version), 'kube-apiserver');
  await issueCertificates(host, plan);
  host.write(AUDIT_POLICY_FILE, toYaml(AUDIT_POLICY));
  const args = commandLine(host, { ...kubeadmFlags(host, plan, etcd), ...SANDBOX_FLAGS }, apiServer.extraArgs);
  const process = host.start({
    role: 'kube-apiserver',
    // A booting API server takes every core, and an etcd that is kept waiting holds elections.
    command: 'nice',
    args: ['-n', '10', program, ...args],
    env: { PATH: hostPath(), ...Object.fromEntries(apiServer.extraEnvs.map(({ name, value }) => [name, value])) },
  });
  const probe = readinessProbe(host, plan);
  await keepTrying(host, { to: 'get kube-apiserver ready', needs: process }, probe);
  return {
    component: 'kube-apiserver',
    image: `${imageRepository}/kube-apiserver:${version}`,
    args,
    annotations: { 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint': `${host.address}:${plan.port}` },
    running: { process, probe, port: plan.port },
  };
}

async function issueCertificates(host: Host, { nodeName, endpoint, cluster }: Plan): Promise<void> {
  const services = ['kubernetes', 'kubernetes.default', 'kubernetes.default.svc'];
  const hosts = [
    ...services,
    `kubernetes.default.svc.${cluster.networking.dnsDomain}`,
    nodeName,
    host.address,
    new URL(`https://${endpoint}`).hostname,
    ...cluster.apiServer.certSANs,
  ];
  const seconds = cluster.certificateValidityPeriod;
  await Promise.all([
    issue(host, 'ca', 'apiserver', {
      commonName: 'kube-apiserver',
      usages: ['server'],
      hosts: [...new Set(hosts)],
      seconds,
    }),
    issue(host, 'ca', 'apiserver-kubelet-client', {
      commonName: 'kube-apiserver-kubelet-client',
      usages: ['client'],
      seconds,
    }),
    issue(host, 'front-proxy-ca', 'front-proxy-client', {
      commonName: 'front-proxy-client',
      usages: ['client'],
      seconds,
    }),
  ]);
}

const SANDBOX_FLAGS = {
  // The default reconciler refuses to publish a loopback address.
  'endpoint-reconciler-type': 'none',
  // Without this, an open watch holds up a stop for a minute.
  'shutdown-watch-termination-grace-period': '1s',
  'audit-policy-file': AUDIT_POLICY_FILE,
  'audit-log-path': '/audit.log',
};

function kubeadmFlags(host: Host, { port, cluster }: Plan, etcd: EtcdAccess): Record<string, string | undefined> {
  return {
    'advertise-address': host.address,
    'bind-address': host.address,
    'secure-port': String(port),
    'etcd-servers': etcd.endpoints.join(','),
    'etcd-cafile': etcd.caFile,
    'etcd-certfile': etcd.certFile,
    'etcd-keyfile': etcd.keyFile,
    'allow-privileged': 'true',
    'authorization-mode': 'Node,RBAC',
    'enable-admission-plugins': 'NodeRestriction',
    'enable-bootstrap-token-auth': 'true',
    'client-ca-file': certFile('ca'),
    'tls-cert-file': certFile('apiserver'),
    'tls-private-key-file': keyFile('apiserver'),
    'kubelet-client-certificate': certFile('apiserver-kubelet-client'),
    'kubelet-client-key': keyFile('apiserver-kubelet-client'),
    'kubelet-preferred-address-types': 'InternalIP',
    'proxy-client-cert-file': certFile('front-proxy-client'),
    'proxy-client-key-file': keyFile('front-proxy-client'),
    'requestheader-client-ca-file': certFile('front-proxy-ca'),
    'requestheader-allowed-names': 'front-proxy-client',
    'requestheader-username-headers': 'X-Remote-User',
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    'service-account-issuer': `https://kubernetes.default.svc.${cluster.networking.dnsDomain}`,
    'service-account-key-file': `${KUBERNETES_PKI}/sa.pub`,
    'service-account-signing-key-file': keyFile('sa'),
    'service-cluster-ip-range': cluster.networking.serviceSubnet,
  };
}

function readinessProbe(host: Host, { port, admin }: Plan): () => Promise<void> {
  const dispatcher = new Agent({ connect: { ca: admin.caCert, ...admin.client, timeout: PROBE_TIMEOUT_MS } });
  host.onStop(() => void dispatcher.destroy());
  return async () => {
    const { statusCode, body } = await request(`https://${host.address}:${port}/readyz`, {
      dispatcher,
      headers: { 'user-agent': AGENT },
      signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
    });
    const failing = (await body.text()).match(/(?<=^\[-\])\S+/gm) ?? [];
    if (statusCode !== 200) throw new Error(`/readyz answers ${statusCode} (${failing.join(', ')})`);
  };
}
