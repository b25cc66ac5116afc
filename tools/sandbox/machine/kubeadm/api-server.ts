import { join } from 'node:path';
import { Agent, request } from 'undici';
import { stringify } from 'yaml';
import type { Arg } from '../../../../lib/api/fields.ts';
import { CERTIFICATES_DIR } from '../../../../lib/api/kubeadm-config.ts';
import { toYaml } from '../../../../lib/kubeadm/format.ts';
import type { MachineRuntime } from '../runtime.ts';
import { hostPath } from '../image/image.ts';
import type { StaticPod } from '../kubelet/static-pod.ts';
import { onHostPorts } from '../image/network.ts';
import { keepTrying } from '../retry.ts';
import { directoryOf } from '../versions.ts';
import { AGENT } from '../node/admin.ts';
import type { EtcdAccess } from '../node/configuration.ts';
import { commandLine } from './flags.ts';
import { certFile, issue, keyFile } from '../node/pki.ts';
import type { Plan } from '../node/plan.ts';

const AUDIT_POLICY_FILE = '/etc/kubernetes/sandbox-audit-policy.yaml';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
};
const PROBE_TIMEOUT_MS = 2000;

/** Starts kube-apiserver, and resolves once it is ready. */
export async function startApiServer(machine: MachineRuntime, plan: Plan, etcd: EtcdAccess): Promise<StaticPod> {
  const { kubernetesVersion: version, imageRepository, apiServer } = plan.cluster;
  const program = join(directoryOf(machine.options.programs, 'kubernetes', version), 'kube-apiserver');
  await issueCertificates(machine, plan);
  machine.write(AUDIT_POLICY_FILE, toYaml(AUDIT_POLICY));
  const flags = kubeadmFlags(machine, plan, etcd);
  writeManifest(machine, flags, apiServer.extraArgs);
  const args = commandLine(machine, { ...flags, ...SANDBOX_FLAGS }, apiServer.extraArgs);
  const process = machine.start({
    role: 'kube-apiserver',
    // A booting API server takes every core, and an etcd that is kept waiting holds elections.
    command: 'nice',
    args: ['-n', '10', program, ...(await onHostPorts(machine, args))],
    env: { PATH: hostPath(), ...Object.fromEntries(apiServer.extraEnvs.map(({ name, value }) => [name, value])) },
  });
  const probe = readinessProbe(machine, plan);
  await keepTrying(machine, { to: 'get kube-apiserver ready', needs: process }, probe);
  return {
    component: 'kube-apiserver',
    image: `${imageRepository}/kube-apiserver:${version}`,
    args,
    annotations: {
      'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint': `${machine.address}:${plan.port}`,
    },
    running: { process, probe, port: plan.port },
  };
}

/** No kubelet runs it, but scripts on the machine read the API server's flags from it. */
function writeManifest(machine: MachineRuntime, flags: Record<string, string | undefined>, extra: Arg[]): void {
  const own = Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : { name, value }));
  const command = ['kube-apiserver', ...[...own, ...extra].map(({ name, value }) => `--${name}=${value}`)];
  const pod = { kind: 'Pod', spec: { containers: [{ command, name: 'kube-apiserver' }] } };
  machine.write('/etc/kubernetes/manifests/kube-apiserver.yaml', stringify(pod));
}

async function issueCertificates(machine: MachineRuntime, { nodeName, endpoint, cluster }: Plan): Promise<void> {
  const services = ['kubernetes', 'kubernetes.default', 'kubernetes.default.svc'];
  const hosts = [
    ...services,
    `kubernetes.default.svc.${cluster.networking.dnsDomain}`,
    nodeName,
    machine.address,
    new URL(`https://${endpoint}`).hostname,
    ...cluster.apiServer.certSANs,
  ];
  const seconds = cluster.certificateValidityPeriod;
  await Promise.all([
    issue(machine, 'ca', 'apiserver', {
      commonName: 'kube-apiserver',
      usages: ['server'],
      hosts: [...new Set(hosts)],
      seconds,
    }),
    issue(machine, 'ca', 'apiserver-kubelet-client', {
      commonName: 'kube-apiserver-kubelet-client',
      usages: ['client'],
      seconds,
    }),
    issue(machine, 'front-proxy-ca', 'front-proxy-client', {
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

function kubeadmFlags(
  machine: MachineRuntime,
  { port, cluster }: Plan,
  etcd: EtcdAccess,
): Record<string, string | undefined> {
  return {
    'advertise-address': machine.address,
    'bind-address': machine.address,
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
    'service-account-key-file': `${CERTIFICATES_DIR}/sa.pub`,
    'service-account-signing-key-file': keyFile('sa'),
    'service-cluster-ip-range': cluster.networking.serviceSubnet,
  };
}

function readinessProbe(machine: MachineRuntime, { port, admin }: Plan): () => Promise<void> {
  const dispatcher = new Agent({ connect: { ca: admin.caCert, ...admin.client, timeout: PROBE_TIMEOUT_MS } });
  machine.onStop(() => void dispatcher.destroy());
  return async () => {
    const { statusCode, body } = await request(`https://${machine.address}:${port}/readyz`, {
      dispatcher,
      headers: { 'user-agent': AGENT },
      signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
    });
    const failing = (await body.text()).match(/(?<=^\[-\])\S+/gm) ?? [];
    if (statusCode !== 200) throw new Error(`/readyz answers ${statusCode} (${failing.join(', ')})`);
  };
}
