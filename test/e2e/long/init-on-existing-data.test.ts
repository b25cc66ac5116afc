import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { SUCCESS_FILE } from '../../../lib/bootstrap/document.ts';
import { parseCloudConfig } from '../../../tools/sandbox/machine/cloud-init/cloud-config.ts';
import { renderTemplate } from '../../../tools/sandbox/machine/cloud-init/template.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { startControlPlane } from '../../support/sandbox/kubeadm-control-plane.ts';
import { ADDRESSES, canMakeNamespaces, createNamespace } from '../../support/programs/kubeadm-namespace.ts';
import { ca, externalEtcd, kubeadmData } from '../../support/objects/machine-inputs.ts';

// Quorate's own command line, on real kubeadm and a real API server. One etcd's life, in order.

const ENDPOINT = `${ADDRESSES[0]}:6443`;
const KINDS = 'configmaps,secrets,daemonsets,deployments,services,roles,rolebindings,clusterroles,clusterrolebindings';
// These need a kubelet, or have been run already.
const DONE = 'preflight certs kubeconfig control-plane kubelet-start wait-control-plane kubelet-finalize'.split(' ');

describe.skipIf(!canMakeNamespaces()).each(['v1.33.4', 'v1.34.3'])('kubeadm %s', (version) => {
  let directory, namespace, machine, kubectl;

  function cloudConfig(skipPhases = []) {
    const controllers = [
      { name: 'controllers', value: 'ttl' },
      { name: 'leader-elect', value: 'false' },
    ];
    const spec = {
      ...externalEtcd(['https://127.0.0.1:2379'], { controllerManager: { extraArgs: controllers } }),
      initConfiguration: {
        nodeRegistration: { name: 'cp-1', criSocket: 'unix:///nowhere/cri.sock' },
        skipPhases: [...DONE, ...skipPhases],
      },
    };
    const data = kubeadmData({ spec, version, endpoint: ENDPOINT, start: { kind: 'init', onExistingData: true } });
    return parseCloudConfig(renderTemplate(data, { name: 'cp-1', address: ADDRESSES[0], providerID: 'cp-1' }));
  }

  async function init(skipPhases) {
    const { files, runcmd } = cloudConfig(skipPhases);
    for (const { path, content } of files) writeFileSync(join(machine.root, path), content);
    await machine.run('sh', '-ec', `PATH=/run/bin:$PATH\n${runcmd.join('\n')}\nrm ${SUCCESS_FILE}`);
  }

  /** The version of each object, by its kind and name. */
  async function versions() {
    const { items } = JSON.parse(await kubectl('get', KINDS, '--all-namespaces', '--output=json'));
    return Object.fromEntries(
      items.map(({ kind, metadata }) => [`${kind}/${metadata.name}`, metadata.resourceVersion]),
    );
  }

  const dataOf = async (name, namespace = 'kube-system') =>
    JSON.parse(await kubectl('get', 'configmap', name, '-n', namespace, '--output=json')).data;

  async function edit(name, key, from, to, namespace = 'kube-system') {
    const text = (await dataOf(name, namespace))[key];
    expect(text).toContain(from);
    const patch = JSON.stringify({ data: { [key]: text.replace(from, to) } });
    await kubectl('patch', 'configmap', name, '-n', namespace, '--patch', patch);
  }

  beforeAll(async () => {
    const programs = await ensurePrograms();
    directory = mkdtempSync(join(tmpdir(), 'quorate-kubeadm-'));
    namespace = await createNamespace(directory);
    machine = namespace.machine('cp-1', cloudConfig().files);
    mkdirSync(join(machine.root, 'run/bin'));
    symlinkSync(join(programs.kubernetes[version], 'kubeadm'), join(machine.root, 'run/bin/kubeadm'));
    symlinkSync(programs.tools.kubectl, join(machine.root, 'run/bin/kubectl'));
    ({ kubectl } = await startControlPlane(machine, programs, version));
  });

  afterAll(async () => {
    await namespace?.close();
    rmSync(directory, { recursive: true, force: true });
  });

  test('data that never held a cluster gets all that the spec does not skip', async () => {
    await init(['addon/kube-proxy']);
    const names = Object.keys(await versions());
    expect(names).toEqual(
      expect.arrayContaining([
        'ConfigMap/cluster-info',
        'ConfigMap/kubeadm-config',
        'ConfigMap/kubelet-config',
        'Deployment/coredns',
        'ClusterRoleBinding/kubeadm:kubelet-bootstrap',
      ]),
    );
    expect(names).not.toContain('DaemonSet/kube-proxy');
    expect(parse((await dataOf('kubeadm-config')).ClusterConfiguration)).toMatchObject({ proxy: { disabled: true } });

    await kubectl('delete', 'configmap', 'cluster-info', '-n', 'kube-public');
    await init();
    expect(await versions()).toHaveProperty(['DaemonSet/kube-proxy']);
  });

  test("this cluster's own data is not written to, and what was deleted stays deleted", async () => {
    await edit('kube-proxy', 'config.conf', 'mode: ""', 'mode: ipvs');
    await edit('kubelet-config', 'kubelet', 'kind:', 'maxPods: 77\nkind:');
    await edit('kubeadm-config', 'ClusterConfiguration', 'clusterName: test', 'clusterName: renamed');
    await edit('kubeadm-config', 'ClusterConfiguration', ENDPOINT, `"${ENDPOINT}"`);
    await edit('cluster-info', 'kubeconfig', ENDPOINT, 'api.example:6443', 'kube-public');
    await kubectl('scale', 'deployment/coredns', '-n', 'kube-system', '--replicas=5');
    await kubectl('delete', 'daemonset/kube-proxy', '-n', 'kube-system');
    await kubectl('delete', 'clusterrolebinding/kubeadm:node-autoapprove-bootstrap');
    const before = await versions();
    await init();
    expect(await versions()).toEqual(before);
  });

  test("another cluster's data is led to this cluster's endpoint, and keeps its settings", async () => {
    await edit('kubeadm-config', 'ClusterConfiguration', ENDPOINT, `1${ENDPOINT}`);
    await edit('kube-proxy', 'kubeconfig.conf', ENDPOINT, 'api.example:6443');
    const before = await versions();
    await init();

    expect(parse((await dataOf('kubeadm-config')).ClusterConfiguration).controlPlaneEndpoint).toBe(ENDPOINT);
    const proxy = await dataOf('kube-proxy');
    for (const kubeconfig of [(await dataOf('cluster-info', 'kube-public')).kubeconfig, proxy['kubeconfig.conf']]) {
      expect(parse(kubeconfig).clusters[0].cluster.server).toBe(`https://${ENDPOINT}`);
    }
    expect(proxy['config.conf']).toContain('mode: ipvs');
    const after = await versions();
    for (const name of ['ConfigMap/kubelet-config', 'Deployment/coredns', 'DaemonSet/kube-proxy']) {
      expect(after[name], name).toBe(before[name]);
    }
  });

  test("a cluster-info with another CA gets this cluster's", async () => {
    const caData = async () =>
      parse((await dataOf('cluster-info', 'kube-public')).kubeconfig).clusters[0].cluster['certificate-authority-data'];
    await edit('cluster-info', 'kubeconfig', await caData(), btoa('another'), 'kube-public');
    await init();
    expect(atob(await caData()).trim()).toBe(ca.cert.trim());
  });
});
