import { randomBytes } from 'node:crypto';
import type { KubeApi } from '../../../lib/kube/api.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';

// Cluster API keeps renewing a short-lived token. This one outlasts the longest boot delay instead.
const LIFETIME_MS = 25 * 3_600_000;

export async function createBootstrapToken(workload: KubeApi): Promise<string> {
  const id = randomBytes(3).toString('hex');
  const secret = randomBytes(8).toString('hex');
  await workload.create(SECRETS, {
    metadata: { name: `bootstrap-token-${id}`, namespace: 'kube-system' },
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      'token-id': id,
      'token-secret': secret,
      expiration: new Date(Date.now() + LIFETIME_MS).toISOString().replace(/\.\d+/, ''),
      'usage-bootstrap-signing': 'true',
      'usage-bootstrap-authentication': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    },
  });
  return `${id}.${secret}`;
}
