import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { asList } from '../objects/manifests.ts';
import { KubeadmCluster } from './kubeadm-cluster.ts';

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
