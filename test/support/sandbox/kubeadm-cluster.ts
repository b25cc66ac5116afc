import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { sandboxProcesses } from '../../../tools/sandbox/sandbox.ts';
import { TestCluster } from './test-cluster.ts';

/** A cluster whose control plane is a KubeadmControlPlane. */
export class KubeadmCluster extends TestCluster {
  kinds = { ...this.kinds, controlPlane: KUBEADM_CONTROL_PLANES };

  /** The KubeadmControlPlane controller gives machines random names, so only the prefix is matched. */
  processes(role) {
    return sandboxProcesses(this.dir)
      .filter((each) => each.role === role && each.machine?.startsWith(`${this.key.name}-`))
      .map(({ machine, pid, address }) => ({ machine, pid, host: address.split(':')[0] }));
  }

  async waits() {
    const controlPlane = await this.get('controlPlane');
    const { metadata, spec, status = {} } = controlPlane;
    const counts = [status.replicas, status.readyReplicas, status.upToDateReplicas];
    const handshake = findCondition(controlPlane, 'ExternalEtcdEndpointsAvailable');
    const done =
      handshake?.status === 'True' &&
      status.observedGeneration === metadata.generation &&
      counts.every((count) => count === spec.replicas);
    const own = `KubeadmControlPlane: ${counts.join('/')}, ${handshake?.reason}: ${handshake?.message}`;
    return [...(await super.waits()), ...(done ? [] : [own])];
  }
}
