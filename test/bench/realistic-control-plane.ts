import { exampleObjects } from '../support/objects/manifests.ts';

const some = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const extraArgs = (count) => some(count, (index) => ({ name: `tuning-option-${index}`, value: `value-${index}` }));
const policy = (index) =>
  some(16, (rule) => `- level: Metadata\n  resources: [group-${index}/kind-${rule}]\n`).join('');

/** The stacked example at 20 KB, most of it files and flags, as on a hardened site. */
export function realisticControlPlane() {
  const example = exampleObjects('stacked-etcd', 'demo').find(({ kind }) => kind === 'ControlPlane');
  const nodeRegistration = { kubeletExtraArgs: extraArgs(8), criSocket: 'unix:///run/containerd/containerd.sock' };
  const kubeadmConfigSpec = {
    clusterConfiguration: {
      apiServer: { extraArgs: extraArgs(24), certSANs: some(4, (index) => `api-${index}.example.com`) },
      controllerManager: { extraArgs: extraArgs(8) },
      scheduler: { extraArgs: extraArgs(4) },
      etcd: { local: { extraArgs: extraArgs(4) } },
    },
    initConfiguration: { nodeRegistration },
    joinConfiguration: { nodeRegistration },
    files: some(18, (index) => ({ path: `/etc/site/${index}.yaml`, permissions: '0600', content: policy(index) })),
    preKubeadmCommands: some(12, (index) => `/opt/site/bin/prepare --stage ${index} --config /etc/site/${index}.yaml`),
    users: [{ name: 'operator', sudo: 'ALL=(ALL) NOPASSWD:ALL', sshAuthorizedKeys: [`ssh-ed25519 ${'A'.repeat(68)}`] }],
  };
  return { ...example, metadata: { name: 'demo', namespace: 'default' }, spec: { ...example.spec, kubeadmConfigSpec } };
}
