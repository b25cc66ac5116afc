import { createHash, createPrivateKey } from 'node:crypto';
import semver from 'semver';
import type { KubeApi } from '../../../../lib/kube/api.ts';
import { CONFIG_MAPS, SECRETS } from '../../../../lib/kube/resources.ts';
import { createCa } from '../../../../lib/pki/certificates.ts';
import type { MachineRuntime } from '../runtime.ts';
import { keepTrying } from '../retry.ts';
import { ensure } from '../node/admin.ts';
import { certFile, keyFile, writePair } from '../node/pki.ts';
import type { Plan } from '../node/plan.ts';
import { ETCD_CA } from './stacked-etcd.ts';

/**
 * Servers that make their own etcd CA, as RKE2's do. They hand it on under a passphrase that only servers have.
 * Those of a later release also publish it, which is how a management cluster first gets hold of it.
 */

const HANDOVER = { namespace: 'kube-system', name: 'server-bootstrap' };
const PUBLISHED = { namespace: 'kube-system', name: 'cluster-etcd' };

/** Passes the CA on to later machines. It runs once this machine's API server is up. */
type Share = (kube: KubeApi) => Promise<void>;

export function prepareOwnEtcdCa(machine: MachineRuntime, plan: Plan): Promise<Share> {
  const passphrase = createHash('sha256')
    .update(machine.read(keyFile('ca')).trim())
    .digest('hex');
  return (plan.kind === 'init' ? makeCa : fetchCa)(machine, plan, passphrase);
}

async function makeCa(machine: MachineRuntime, plan: Plan, passphrase: string): Promise<Share> {
  // After a restore, the machine is given the CA that the cluster has always had.
  if (!machine.has(keyFile(ETCD_CA))) writePair(machine, ETCD_CA, await createCa('etcd-server-ca'));
  const [cert, key] = [machine.read(certFile(ETCD_CA)), machine.read(keyFile(ETCD_CA))];
  const sealed = createPrivateKey(key).export({ format: 'pem', type: 'pkcs8', cipher: 'aes-256-cbc', passphrase });
  const data = { cert, sealedKey: sealed.toString(), firstVersion: plan.cluster.kubernetesVersion };
  return async (kube) => {
    await ensure(kube, CONFIG_MAPS, { metadata: HANDOVER, data });
  };
}

async function fetchCa(machine: MachineRuntime, plan: Plan, passphrase: string): Promise<Share> {
  const cluster = plan.admin.connect(plan.endpoint);
  const handover = await keepTrying(machine, { to: "fetch etcd's CA" }, () => cluster.get(CONFIG_MAPS, HANDOVER));
  const { cert, sealedKey, firstVersion } = handover?.data ?? {};
  if (!cert || !sealedKey || !firstVersion) {
    throw new Error('an rke2-like machine can only join a cluster whose first server was one too');
  }
  const key = createPrivateKey({ key: sealedKey, passphrase }).export({ format: 'pem', type: 'sec1' }).toString();
  writePair(machine, ETCD_CA, { cert, key });
  return async (kube) => {
    if (!semver.gt(plan.cluster.kubernetesVersion, firstVersion)) return;
    const stringData = { 'tls.crt': cert, 'tls.key': key };
    await ensure(kube, SECRETS, { metadata: PUBLISHED, type: 'kubernetes.io/tls', stringData });
  };
}
