import { readdirSync } from 'node:fs';
import { caCertIn } from '../../../../lib/kube/config.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { certificatesIn } from '../../../../lib/pki/pem.ts';
import { certFile } from '../node/pki.ts';
import { KUBEADM_CONFIG, type Plan } from '../node/plan.ts';
import { keepTrying } from '../retry.ts';
import type { MachineRuntime } from '../runtime.ts';

/** Where the real programs fail if `ca.crt` has several certificates. */

const ADMIN_CONF = '/etc/kubernetes/admin.conf';
const SIGNING_FLAG = 'cluster-signing-cert-file';

/** kubeadm keeps one that it finds. */
export function writeAdminConf(machine: MachineRuntime, { admin, endpoint }: Plan): Promise<void> {
  if (!machine.has(ADMIN_CONF)) machine.write(ADMIN_CONF, admin.kubeconfig(endpoint, admin.firstCaCert));
  return Promise.resolve();
}

/** A joiner goes through the control-plane endpoint with `admin.conf`, before it has an API server of its own. */
export async function useAdminConf(machine: MachineRuntime, { admin, endpoint }: Plan): Promise<void> {
  const kube = admin.connect(endpoint, caCertIn(machine.read(ADMIN_CONF)));
  await keepTrying(machine, { to: `use admin.conf at ${endpoint}` }, () => kube.get(CONFIG_MAPS, KUBEADM_CONFIG));
}

/** No kube-controller-manager runs here, so the boot fails in its place. Of a patch, only this flag is read. */
export function checkSigningCertificate(machine: MachineRuntime, { cluster, node }: Plan): void {
  const { directory } = node.patches;
  const patches = directory !== undefined && machine.has(directory) ? readdirSync(machine.path(directory)).sort() : [];
  const patched = patches
    .filter((name) => name.startsWith('kube-controller-manager'))
    .flatMap((name) => machine.read(`${directory}/${name}`).match(new RegExp(`(?<=--${SIGNING_FLAG}=)[^"\\s]+`)) ?? []);
  const given = cluster.controllerManager.extraArgs.findLast(({ name }) => name === SIGNING_FLAG)?.value;
  const file = patched.at(-1) ?? given ?? certFile('ca');
  const count = file === '' ? 1 : certificatesIn(machine.read(file)).length;
  if (count !== 1) throw new Error(`kube-controller-manager can't sign with ${file}, which has ${count} certificates`);
}
