import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { ownerReference, timestamp } from '../../lib/kube/objects.ts';
import { holdsMembers, selectorLabels } from '../build/machine-metadata.ts';
import { handOverParts } from './assembly.ts';
import { patchMachine, type StepDefinition } from './step.ts';

/** What a Machine would have been given, had Quorate made it. */
export interface Stamps {
  revision: string;
  etcdEndpoints?: string[];
  etcdClientExpiresAt?: number;
}

// Nobody is left to take it off.
const KUBEADM_HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup';

export const adoptMachine: StepDefinition<{ machine: string; stamps?: Stamps }> = {
  describe: ({ machine, stamps }) => (stamps ? `Adopt ${machine}` : `Take back ${machine}, which has lost its owner`),
  async run({ machine, stamps }, context) {
    const { owner, world } = context;
    await handOverParts(context, machine);
    const annotations = {
      [KUBEADM_HOOK]: null,
      [ANNOTATION.memberHook]: holdsMembers(owner) ? '' : undefined,
      ...(stamps && {
        [ANNOTATION.adopted]: '',
        [ANNOTATION.revision]: stamps.revision,
        [ANNOTATION.etcdEndpoints]: stamps.etcdEndpoints?.join(','),
        [ANNOTATION.etcdClientExpiry]: stamps.etcdClientExpiresAt && timestamp(stamps.etcdClientExpiresAt),
      }),
    };
    // etcdadm-controller deletes whatever carries its label.
    const labels = { [LABEL.etcdadmCluster]: null, ...selectorLabels(owner, world.key.name) };
    // The Cluster may have taken it for a stray. As an owner, it would delete it out of turn.
    const ownerReferences = [ownerReference(owner, 'controller')];
    const { resourceVersion } = world.machines[context.scope].find(({ name }) => name === machine) ?? {};
    // A KubeadmControlPlane's gates name conditions that nobody keeps any more.
    const spec = context.scope === 'controlPlane' ? { readinessGates: null } : undefined;
    const patch = { metadata: { resourceVersion, labels, annotations, ownerReferences }, spec };
    await patchMachine(context, machine, patch);
  },
};
