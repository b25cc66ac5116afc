import { join } from 'node:path';
import type { SandboxContext } from './context.ts';
import { writePrivate, type Credentials } from './credentials.ts';
import { PORTS } from '../network.ts';
import type { ServiceSpec } from './service.ts';

/** How the management cluster's stock programs are run. */

const WRITES = ['create', 'update', 'patch', 'delete', 'deletecollection'];

const auditPolicy = (withReads?: boolean): object => ({
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: withReads ? undefined : WRITES }],
});

export function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export function etcd({ paths, settings, network }: SandboxContext, credentials: Credentials): ServiceSpec {
  const clientUrl = `https://${network.host}:${PORTS.etcd}`;
  const peerUrl = `https://${network.host}:${PORTS.etcdPeer}`;
  const args = flags({
    name: 'management',
    'data-dir': join(paths.state, 'etcd'),
    'listen-client-urls': clientUrl,
    'advertise-client-urls': clientUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `management=${peerUrl}`,
    'cert-file': credentials.etcd.cert,
    'key-file': credentials.etcd.key,
    'trusted-ca-file': credentials.etcdCaFile,
    'client-cert-auth': true,
    'peer-cert-file': credentials.etcd.cert,
    'peer-key-file': credentials.etcd.key,
    'peer-trusted-ca-file': credentials.etcdCaFile,
    'peer-client-cert-auth': true,
    // A lone member still waits out an election before it serves.
    'heartbeat-interval': 20,
    'election-timeout': 100,
    logger: 'zap',
  });
  return { role: 'etcd', command: settings.programs.tools.etcd, args };
}

export function apiServer({ paths, settings, network }: SandboxContext, credentials: Credentials): ServiceSpec {
  const args = flags({
    'bind-address': network.host,
    'advertise-address': network.host,
    'secure-port': PORTS.apiServer,
    // Endpoints may not hold a loopback address.
    'endpoint-reconciler-type': 'none',
    'etcd-servers': `https://${network.host}:${PORTS.etcd}`,
    'etcd-cafile': credentials.etcdCaFile,
    'etcd-certfile': credentials.etcd.cert,
    'etcd-keyfile': credentials.etcd.key,
    'tls-cert-file': credentials.apiServer.cert,
    'tls-private-key-file': credentials.apiServer.key,
    'client-ca-file': credentials.caFile,
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': credentials.serviceAccountKey,
    'service-account-signing-key-file': credentials.serviceAccountKey,
    'service-cluster-ip-range': '10.96.0.0/24',
    'audit-policy-file': writePrivate(
      join(paths.state, 'audit-policy.json'),
      JSON.stringify(auditPolicy(settings.auditReads)),
    ),
    'audit-log-path': paths.auditLog,
    'enable-priority-and-fairness': false,
    // Without it, open watches hold up a SIGTERM for a minute.
    'shutdown-watch-termination-grace-period': '1s',
    profiling: false,
  });
  return { role: 'kube-apiserver', command: settings.programs.tools.kubeApiserver, args };
}

export function controllerManager({ settings }: SandboxContext, kubeconfig: string): ServiceSpec {
  const args = flags({
    kubeconfig,
    controllers: `garbagecollector,namespace${settings.clusterApi === undefined ? '' : ',clusterrole-aggregation'}`,
    'secure-port': 0,
    'leader-elect': false,
    'kube-api-qps': 200,
    'kube-api-burst': 400,
  });
  return { role: 'kube-controller-manager', command: settings.programs.tools.kubeControllerManager, args };
}

export function redis({ paths, settings, network }: SandboxContext, password: string): ServiceSpec {
  const lines = [`bind ${network.host}`, `port ${PORTS.redis}`, `requirepass ${password}`, 'save ""', 'appendonly no'];
  const config = writePrivate(join(paths.state, 'redis.conf'), `${lines.join('\n')}\n`);
  return { role: 'redis', command: settings.programs.tools.redisServer, args: [config] };
}
