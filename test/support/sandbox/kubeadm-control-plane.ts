import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { parse } from 'yaml';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { etcdCa } from '../objects/machine-inputs.ts';
import { SOON } from '../programs/machine-group.ts';

export function containerOf(machine, component) {
  return parse(readFileSync(join(machine.root, `etc/kubernetes/manifests/${component}.yaml`), 'utf8')).spec
    .containers[0];
}

/**
 * Runs the phases of `kubeadm init` that prepare a control plane, and starts the static Pods' commands in a kubelet's
 * place.
 */
export async function startControlPlane(machine, programs, version) {
  const directory = programs.kubernetes[version];
  const phase = (...words) =>
    machine.run(join(directory, 'kubeadm'), 'init', 'phase', ...words, '--config=/run/kubeadm/kubeadm.yaml');
  const kubectl = (...args) =>
    machine.run(
      programs.tools.kubectl,
      '--kubeconfig=/etc/kubernetes/super-admin.conf',
      '--request-timeout=10s',
      ...args,
    );
  const start = (component) => {
    const [program, ...args] = containerOf(machine, component).command;
    machine.start(join(directory, program), ...args);
  };

  const { cert, key } = await issueCertificate(etcdCa, {
    commonName: 'etcd',
    usages: ['server'],
    hosts: ['127.0.0.1'],
    days: 1,
  });
  writeFileSync(join(machine.root, 'run/etcd.crt'), cert);
  writeFileSync(join(machine.root, 'run/etcd.key'), key);
  machine.start(
    'env',
    `ETCD_UNSUPPORTED_ARCH=${process.arch}`,
    programs.tools.etcd,
    '--data-dir=/var/lib/etcd',
    '--listen-client-urls=https://127.0.0.1:2379',
    '--advertise-client-urls=https://127.0.0.1:2379',
    '--listen-peer-urls=http://127.0.0.1:2380',
    '--cert-file=/run/etcd.crt',
    '--key-file=/run/etcd.key',
  );
  for (const name of ['certs', 'kubeconfig', 'control-plane']) await phase(name, 'all');
  start('kube-apiserver');
  await vi.waitFor(() => kubectl('get', '--raw=/readyz'), { ...SOON, interval: 500 });
  start('kube-controller-manager');

  const node = {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: 'cp-1', labels: { 'kubernetes.io/hostname': 'cp-1' } },
  };
  writeFileSync(join(machine.root, 'run/node.json'), JSON.stringify(node));
  await kubectl('create', '--validate=false', '--filename=/run/node.json');
  return { phase, kubectl };
}
