import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { describe, expect } from 'vitest';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { LABEL } from '../../lib/api/names.ts';
import { SUCCESS_FILE } from '../../lib/bootstrap/document.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { GATEWAY } from '../../tools/sandbox/guest/network.ts';
import { specIn } from '../support/objects/cluster-templates.ts';
import { etcdCa, etcdData, externalEtcd, kubeadmData, NEW_CLUSTER } from '../support/objects/machine-inputs.ts';
import { asList, clusterObjects } from '../support/objects/manifests.ts';
import { FROM } from '../support/objects/versions.ts';
import { restoreFromServer } from '../support/objects/restore-inputs.ts';
import { DOCKER_PARSER, dockerCommands } from '../support/programs/docker-parser.ts';
import { answerRequest } from '../support/programs/member-certificates.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';

// Cluster API's Docker provider has no cloud-init. It parses the bootstrap data itself, and runs the commands that come
// out in a container that has already booted. Here its parser makes the commands, and a real machine runs them.

/** A machine that has booted with nothing to do. It keeps no trace of cloud-init that Quorate's scripts would read. */
async function blankMachine(cluster, name) {
  const value = `#cloud-config\nwrite_files: [{ path: ${SUCCESS_FILE} }]\n`;
  const metadata = { name, labels: { [LABEL.clusterName]: cluster.key.name } };
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachine', name };
  const bootstrap = { dataSecretName: name };
  const spec = { clusterName: cluster.key.name, version: FROM.kubernetes, infrastructureRef, bootstrap };
  const objects = asList(
    { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { value } },
    { apiVersion: `${infrastructureRef.apiGroup}/v1alpha1`, kind: 'LocalMachine', metadata, spec: {} },
    { apiVersion: MACHINES.apiVersion, kind: 'Machine', metadata, spec },
  );
  await cluster.kubectl(['apply', '-f', '-'], objects);
  const { address } = await cluster.until(`${name} has booted`, async () => {
    const { spec, status } = await cluster.kube.get(MACHINES, { ...cluster.key, name });
    return spec.providerID && status.addresses[0];
  });
  const run = (script) => runIn(cluster, name, script);
  await run('cloud-init status --wait || true; rm -r /run/cluster-api /var/log/cloud-init.log');
  const etcdctl = (words) =>
    run(`. /etc/etcd/common.sh; $etc/bin/etcdctl --endpoints=https://127.0.0.1:2379 --cacert=$pki/ca.crt \
      --cert=$pki/client.crt --key=$pki/client.key ${words}`);
  return {
    address,
    run,
    etcdctl: (words) => cluster.until(`${name} answers ${words}`, () => etcdctl(words)),
    /** Signs the request that it has left at `voter`, as Quorate would. */
    async certify(voter = address) {
      const etcd = new EtcdClient(clientUrl(voter), credentialsFrom(etcdCa));
      await answerRequest(etcd, { name, address }).finally(() => etcd.close());
      await cluster.until(`${name} has its certificate`, () => run('test ! -e /etc/etcd/pki/boot && echo yes'));
    },
    async bootstrap(data) {
      for (const { words, stdin } of dockerCommands(data, FROM.kubernetes)) {
        // The commands open /dev/stdin, which the guest can do only with a pipe of its own.
        const [command, ...args] = guestOf(cluster, name).enter(['sh', '-c', 'cat | "$@"', 'sh', ...words]);
        const running = promisify(execFile)(command, args, { timeout: 600_000 });
        running.child.stdin.on('error', () => {}).end(stdin);
        await running;
      }
      await run(`test -e ${SUCCESS_FILE}; test ! -e /run/quorate`);
    },
  };
}

describe.skipIf(!DOCKER_PARSER)("under the Docker provider's parser", () => {
  const { test } = useRealSandbox();

  test('etcd starts, is joined and is restored, and a control plane starts on that data', async ({
    apply,
    onTestFinished,
  }) => {
    const cluster = await apply('parsed');
    await cluster.kubectl(['apply', '-f', '-'], asList(...clusterObjects('parsed', {}).slice(0, 2)));
    const [first, joiner, restored, server] = await Promise.all(
      ['first', 'joiner', 'restored', 'server'].map((name) => blankMachine(cluster, name)),
    );
    const spec = { ...specIn('docker', 'EtcdCluster'), version: FROM.etcd };

    await first.bootstrap(etcdData(spec, NEW_CLUSTER, 'first'));
    await first.certify();
    // An API server reads an object that is stored as JSON.
    const metadata = { namespace: 'kube-system', name: 'kept' };
    const kept = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { from: 'the backup' } });
    await first.etcdctl(`put /registry/configmaps/kube-system/kept '${kept}'`);
    expect(await first.run('curl -fsS http://127.0.0.1:2381/metrics')).toContain('etcd_server_has_leader 1');
    // After `clusterctl move`, the provider runs the commands again.
    const identity = () => first.run('systemctl show -p MainPID etcd; cat /etc/etcd/pki/server.crt');
    const before = await identity();
    await first.bootstrap(etcdData(spec, NEW_CLUSTER, 'first'));
    expect(await identity()).toBe(before);

    await joiner.bootstrap(etcdData(spec, { kind: 'join', endpoints: [clientUrl(first.address)] }, 'joiner'));
    await joiner.certify(first.address);
    const added = await first.etcdctl(`member add joiner --learner --peer-urls=https://${joiner.address}:2380`);
    await first.etcdctl(`member promote ${/Member +(\w+)/.exec(added)[1]}`);
    expect(await joiner.etcdctl('get --prefix /registry --print-value-only')).toBe(kept);

    await first.etcdctl('snapshot save /srv/snapshot');
    const snapshot = Buffer.from(await first.run('base64 /srv/snapshot'), 'base64');
    const storage = createServer();
    onTestFinished(() => void storage.close());
    await once(storage.listen(0, GATEWAY), 'listening');
    const start = await restoreFromServer(storage, `http://${GATEWAY}:${storage.address().port}`, snapshot);
    await restored.bootstrap(etcdData(spec, start, 'restored'));
    await restored.certify();
    expect(await restored.etcdctl('get --prefix /registry --print-value-only')).toBe(kept);

    await server.bootstrap(
      kubeadmData({
        spec: externalEtcd(
          [clientUrl(restored.address)],
          specIn('docker', 'ControlPlane').kubeadmConfigSpec.clusterConfiguration,
        ),
        version: FROM.kubernetes,
        endpoint: `${server.address}:6443`,
        start: { kind: 'init', onExistingData: true },
      }),
    );
    const kubectl = (words) => server.run(`kubectl --kubeconfig=/etc/kubernetes/admin.conf -n kube-system ${words}`);
    expect(await kubectl('get configmap/kept -o jsonpath={.data.from}')).toBe('the backup');
    expect(await kubectl('get nodes -o name')).toBe('node/server');
    // The provider adds this setting to kubeadm's file, and the phases that follow `kubeadm init` must still read it.
    expect(await kubectl('get configmap/kube-proxy -o jsonpath={.data}')).toContain('maxPerCore: 0');
  });
});
