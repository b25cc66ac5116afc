import { KUBEADM_CONFIGS } from '../../lib/api/cluster-api.ts';
import type { InfrastructureRef } from '../../lib/api/fields.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { isOwnedBy, type KubeObject } from '../../lib/kube/objects.ts';
import { SECRETS, type Resource } from '../../lib/kube/resources.ts';
import { bootstrapSecretName, machineKindOf } from '../build/machine.ts';
import type { StepDefinition } from './step.ts';

/** Its number stays used. The claim goes first, so that no worker can be finishing the machine while its parts go. */
export const abandonMachine: StepDefinition<{ machine: string; template: InfrastructureRef }> = {
  describe: ({ machine }) => `Give up the unfinished ${machine}`,
  async run({ machine, template }, { ports: { kube }, world, owner, record, scope }) {
    await record.release(scope);
    const discard = async (kind: Resource<KubeObject> | undefined, name: string): Promise<void> => {
      const part = kind && (await kube.get(kind, { ...world.key, name }));
      if (part && isOwnedBy(part, owner)) await kube.delete(kind, part.metadata);
    };
    const infrastructure = await resolveKind(kube, template.apiGroup, machineKindOf(template));
    await Promise.all([
      discard(infrastructure, machine),
      discard(KUBEADM_CONFIGS, machine),
      discard(SECRETS, bootstrapSecretName(machine)),
    ]);
  },
};
