import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { asList, exampleObjects } from '../objects/manifests.ts';
import { fill } from './backups.ts';
import { KubeadmCluster } from './kubeadm-cluster.ts';
import { endpointOf } from './test-cluster.ts';

const CLI = fileURLToPath(new URL('../../../services/cli/main.ts', import.meta.url));

/** A cluster whose KubeadmControlPlane has stacked etcd, with or without an EtcdMaintenance. */
export class MaintainedCluster extends KubeadmCluster {
  kinds = { ...this.kinds, maintenance: ETCD_MAINTENANCES };

  async waits() {
    const { metadata, spec, status = {} } = await this.get('controlPlane');
    const counts = [status.replicas, status.readyReplicas, status.upToDateReplicas];
    const rests = status.observedGeneration === metadata.generation && counts.every((each) => each === spec.replicas);
    const settled = (await this.get('maintenance')) ? await this.condition('maintenance') : { status: 'True' };
    return [
      ...(rests ? [] : [`KubeadmControlPlane: ${counts.join('/')}`]),
      ...(settled?.status === 'True' ? [] : [`EtcdMaintenance: ${settled?.reason}: ${settled?.message}`]),
    ];
  }

  apply(...objects) {
    return this.kubectl(['apply', '-f', '-'], asList(...objects));
  }

  async quorate(args, input = '') {
    const env = { ...process.env, KUBECONFIG: layout(this.dir).kubeconfig };
    const running = promisify(execFile)(process.execPath, [CLI, ...args, '-n', this.key.namespace], { env });
    running.child.stdin.end(input);
    return (await running.catch((error) => error)).stdout;
  }
}

export const MIB = 1024 ** 2;
export const KINDS =
  'clusters,kubeadmcontrolplanes,machines,kubeadmconfigs,localclusters,localmachines,localmachinetemplates';

/** Creates the example without its EtcdMaintenance, and returns that. */
export async function createStock(sandbox, name, replicas) {
  const cluster = await sandbox.empty(name, name, MaintainedCluster);
  const objects = exampleObjects('etcd-maintenance', name);
  const maintenance = objects.pop();
  objects.at(-1).spec.replicas = replicas;
  await cluster.apply(...objects);
  for (let count = 1; count <= replicas; count++)
    await cluster.until(`${count} API servers run`, () => cluster.processes('kube-apiserver').length >= count);
  await cluster.settled();
  // Its controller notes this last of all.
  await cluster.until('the Machines show when their certificates expire', async () =>
    (await cluster.machines('controlPlane')).every(({ status }) => status.certificatesExpiryDate),
  );
  return { cluster, maintenance };
}

/** All of each object but the values in its status, in both clusters. The storage's Secrets are the user's. */
export async function everything(cluster) {
  const own = await cluster.kubectl(['get', `${KINDS},secrets,configmaps`, '-o', 'json', '--show-managed-fields']);
  const workload = await cluster.workloadKubectl(['get', 'configmaps,nodes', '-n', 'kube-system', '-o', 'json']);
  const objects = [own, workload].flatMap((list) => JSON.parse(list).items);
  const entries = objects
    .filter(({ metadata }) => !metadata.name.startsWith('backup-'))
    .map(({ metadata: { managedFields = [], ...metadata }, status, ...rest }) => {
      const writers = managedFields.map(({ manager }) => manager).filter((manager) => manager.includes('quorate'));
      const conditions = status?.conditions?.map(({ type }) => type).sort();
      return [
        `${rest.kind} ${metadata.name}`,
        { ...rest, metadata: { ...metadata, resourceVersion: '' }, writers, conditions },
      ];
    });
  return Object.fromEntries(entries);
}

/** Leaves 20 MiB of free space in each member's database. */
export async function fragment(cluster, name) {
  await fill(cluster, name, 1);
  await cluster.workload(async (api) => {
    for (let round = 0; round < 160; round++) {
      const data = { value: String(round).padEnd(MIB / 8) };
      await api.patch(CONFIG_MAPS, { namespace: 'default', name: `${name}-0` }, { data });
    }
  });
  const [machine] = await cluster.machines('controlPlane');
  await cluster.atMember(endpointOf(machine), async (member) => member.compact((await member.status()).revision));
}
