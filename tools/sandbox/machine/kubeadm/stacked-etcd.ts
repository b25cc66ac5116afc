import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { ETCD_CLIENT_FILES } from '../../../../lib/api/kubeadm-config.ts';
import { EtcdClient } from '../../../../lib/etcd/client.ts';
import type { EtcdCredentials } from '../../../../lib/etcd/credentials.ts';
import { clientUrl, peerUrl } from '../../../../lib/etcd/endpoints.ts';
import { createCa } from '../../../../lib/pki/certificates.ts';
import type { MachineRuntime } from '../runtime.ts';
import { ETCD_ENV } from '../image/image.ts';
import type { StaticPod } from '../kubelet/static-pod.ts';
import { keepTrying } from '../retry.ts';
import type { MachineProcess } from '../process.ts';
import { directoryOf, stackedEtcdVersion } from '../versions.ts';
import type { EtcdAccess } from '../node/configuration.ts';
import { ADVERTISED_URLS, joinAsLearner, type Learner } from './etcd-join.ts';
import { commandLine } from './flags.ts';
import { certFile, issue, keyFile, writePair } from '../node/pki.ts';
import type { Plan } from '../node/plan.ts';

export const ETCD_CA = 'etcd/ca';
const MAX_STARTS = 10;

/** Starts this machine's own member, and resolves once it votes. */
export async function startStackedEtcd(
  machine: MachineRuntime,
  plan: Plan,
): Promise<{ access: EtcdAccess; pods: StaticPod[] }> {
  const { local } = plan.cluster.etcd;
  const version = stackedEtcdVersion(machine.options.programs, local.imageTag);
  const command = join(directoryOf(machine.options.programs, 'etcd', version), 'etcd');
  const name = memberName(machine, plan);

  const connect = connector(machine, await issueCertificates(machine, plan));
  const learner = plan.kind === 'join' ? await joinAsLearner(machine, plan, name, connect) : undefined;
  const flags = {
    ...memberFlags(machine, name, local.dataDir),
    'initial-cluster': learner?.initialCluster ?? `${name}=${peerUrl(machine.address)}`,
    'initial-cluster-state': learner ? 'existing' : 'new',
  };
  const args = commandLine(machine, flags, local.extraArgs);
  const start = (): MachineProcess => machine.start({ role: 'etcd', command, args, env: ETCD_ENV });
  const process = learner ? await startAndPromote(machine, start, learner) : start();
  const endpoint = clientUrl(machine.address);
  const member = connect(endpoint);
  const probe = (): Promise<void> => member.proveQuorum();
  await keepTrying(machine, { to: 'get etcd healthy', needs: process }, probe);

  const pod = {
    component: 'etcd',
    image: etcdImage(machine, plan),
    args,
    annotations: { [ADVERTISED_URLS]: endpoint },
    running: { process, probe, port: Number(new URL(endpoint).port) },
  };
  return { access: { endpoints: [endpoint], ...ETCD_CLIENT_FILES }, pods: [pod] };
}

function memberName({ options }: MachineRuntime, { nodeName }: Plan): string {
  return options.distribution === 'rke2-like' ? `${nodeName}-${randomBytes(4).toString('hex')}` : nodeName;
}

function etcdImage({ options }: MachineRuntime, { cluster }: Plan): string {
  const { imageRepository = cluster.imageRepository, imageTag } = cluster.etcd.local;
  return `${imageRepository}/etcd:${imageTag ?? `${stackedEtcdVersion(options.programs, undefined)}-0`}`;
}

/** Simulates `kubeadm init phase etcd local`, which describes the member and starts nothing. */
export function writeEtcdManifest(machine: MachineRuntime, plan: Plan): void {
  const { dataDir, extraArgs } = plan.cluster.etcd.local;
  const flags = {
    ...memberFlags(machine, memberName(machine, plan), dataDir),
    ...Object.fromEntries(extraArgs.map(({ name, value }) => [name, value])),
  };
  const command = ['etcd', ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)];
  const containers = [{ command, image: etcdImage(machine, plan), name: 'etcd' }];
  machine.write('/etc/kubernetes/manifests/etcd.yaml', stringify({ kind: 'Pod', spec: { containers } }));
}

/** Simulates `kubeadm config images pull`, for the one image that `shims/ctr.sh` can mount. */
export function pullEtcdImage(machine: MachineRuntime, plan: Plan): void {
  const { programs } = machine.options;
  const directory = directoryOf(programs, 'etcd', stackedEtcdVersion(programs, plan.cluster.etcd.local.imageTag));
  machine.write('/var/lib/containerd/etcd-image', `${etcdImage(machine, plan)}\n${directory}\n`);
}

/** etcd exits if the peer that it asks is behind with the member list. A kubelet would start it again. */
async function startAndPromote(
  machine: MachineRuntime,
  start: () => MachineProcess,
  learner: Learner,
): Promise<MachineProcess> {
  for (let starts = 1; ; starts++) {
    const process = start();
    try {
      await keepTrying(machine, { to: 'promote the etcd learner', needs: process }, learner.promote);
      return process;
    } catch (error) {
      if (process.running || starts === MAX_STARTS || !process.exitReason().includes('validating peerURLs'))
        throw error;
    }
    await machine.sleep(1000);
  }
}

async function issueCertificates(machine: MachineRuntime, { kind, nodeName, cluster }: Plan): Promise<EtcdCredentials> {
  if (kind === 'init' && !machine.has(certFile(ETCD_CA))) writePair(machine, ETCD_CA, await createCa('etcd-ca'));
  const { serverCertSANs, peerCertSANs } = cluster.etcd.local;
  const seconds = cluster.certificateValidityPeriod;
  const member = (file: string, extra: string[]): Promise<unknown> =>
    issue(machine, ETCD_CA, file, {
      commonName: nodeName,
      usages: ['server', 'client'],
      hosts: [nodeName, 'localhost', machine.address, '127.0.0.1', '::1', ...extra],
      seconds,
    });
  const [client] = await Promise.all([
    issue(machine, ETCD_CA, 'apiserver-etcd-client', {
      commonName: 'kube-apiserver-etcd-client',
      usages: ['client'],
      seconds,
    }),
    member('etcd/server', serverCertSANs),
    member('etcd/peer', peerCertSANs),
  ]);
  return { caCert: machine.read(certFile(ETCD_CA)), client };
}

/** Returns one client for each endpoint. */
function connector(machine: MachineRuntime, credentials: EtcdCredentials): (endpoint: string) => EtcdClient {
  const clients = new Map<string, EtcdClient>();
  machine.onStop(() => clients.forEach((client) => client.close()));
  return (endpoint) => {
    machine.signal.throwIfAborted();
    const client = clients.get(endpoint) ?? new EtcdClient(endpoint, () => Promise.resolve(credentials));
    clients.set(endpoint, client);
    return client;
  };
}

function memberFlags({ address }: MachineRuntime, name: string, dataDir: string): Record<string, string> {
  return {
    name,
    'data-dir': dataDir,
    'listen-client-urls': clientUrl(address),
    'advertise-client-urls': clientUrl(address),
    'listen-peer-urls': peerUrl(address),
    'initial-advertise-peer-urls': peerUrl(address),
    'client-cert-auth': 'true',
    'trusted-ca-file': certFile(ETCD_CA),
    'cert-file': certFile('etcd/server'),
    'key-file': keyFile('etcd/server'),
    'peer-client-cert-auth': 'true',
    'peer-trusted-ca-file': certFile(ETCD_CA),
    'peer-cert-file': certFile('etcd/peer'),
    'peer-key-file': keyFile('etcd/peer'),
    // The default in every etcd that kubeadm installs, but not in 3.4.
    'pre-vote': 'true',
  };
}
