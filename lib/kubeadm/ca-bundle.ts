import { CERTIFICATES_DIR, type KubeadmConfigSpec } from '../api/kubeadm-config.ts';
import { quote } from '../bootstrap/shell.ts';
import { certificatesIn } from '../pki/pem.ts';
import { kubeadmConfigFile } from './bootstrap-data.ts';

/**
 * kubeadm takes a `ca.crt` with several certificates, but the machine that it sets up then fails in two ways:
 *
 * - kube-controller-manager is told to sign with that file, and ends once it leads unless the file has one certificate.
 * - `admin.conf` trusts only the first certificate. A joining machine uses it through the control-plane endpoint, where
 *   the API servers may all have certificates from another.
 */

const PATCHES_DIR = '/etc/kubernetes/quorate-patches';
const CERTIFICATES = '/BEGIN CERTIFICATE/,/END CERTIFICATE/p';

/** Adds what a control-plane machine needs if `ca` has several certificates, of which the first one signs. */
export function forCaBundle(spec: KubeadmConfigSpec, ca: string, start: 'init' | 'join'): KubeadmConfigSpec {
  if (certificatesIn(ca).length < 2) return spec;
  const directory = spec.clusterConfiguration?.certificatesDir ?? CERTIFICATES_DIR;
  const flags = spec.clusterConfiguration?.controllerManager?.extraArgs ?? [];
  const hasOwnSigner = flags.some(({ name }) => /^cluster-signing-.*cert-file$/.test(name));
  const signing = hasOwnSigner ? spec : signWithFirst(spec, directory, start);
  return start === 'join' ? trustAllInAdminConf(signing, directory) : signing;
}

/** The flag is added by a patch, because a joining machine takes `extraArgs` from a ConfigMap that all machines share. */
function signWithFirst(spec: KubeadmConfigSpec, directory: string, start: 'init' | 'join'): KubeadmConfigSpec {
  const signer = `${directory}/ca-signer.crt`;
  const setup = spec[`${start}Configuration`];
  const patches = { directory: setup?.patches?.directory ?? PATCHES_DIR };
  // Of two flags with one name, the last one counts.
  const patch = [{ op: 'add', path: '/spec/containers/0/command/-', value: `--cluster-signing-cert-file=${signer}` }];
  const path = `${patches.directory}/kube-controller-manager-quorate+json.json`;
  return {
    ...withCommand(
      spec,
      `sed -n '${CERTIFICATES};/END CERTIFICATE/q' ${quote(`${directory}/ca.crt`)} > ${quote(signer)}`,
    ),
    [`${start}Configuration`]: { ...setup, patches },
    files: [...(spec.files ?? []), { path, owner: 'root:root', permissions: '0644', content: JSON.stringify(patch) }],
  };
}

/** `kubeadm join` keeps an `admin.conf` that it finds, if that has the first certificate first. */
function trustAllInAdminConf(spec: KubeadmConfigSpec, directory: string): KubeadmConfigSpec {
  const write = `kubeadm join phase control-plane-prepare kubeconfig --config ${kubeadmConfigFile(spec, 'join')}`;
  const bundle = `$(sed -n '${CERTIFICATES}' ${quote(`${directory}/ca.crt`)} | base64 | tr -d '[:space:]')`;
  const field = 'certificate-authority-data:';
  return withCommand(spec, `${write} && sed -i "s|${field} .*|${field} ${bundle}|" /etc/kubernetes/admin.conf`);
}

/** It comes last, since the user's commands may install kubeadm or complete its configuration. */
function withCommand(spec: KubeadmConfigSpec, command: string): KubeadmConfigSpec {
  return { ...spec, preKubeadmCommands: [...(spec.preKubeadmCommands ?? []), command] };
}
