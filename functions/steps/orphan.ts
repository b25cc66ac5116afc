import { ANNOTATION, type SecretPurpose } from '../../lib/api/names.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { handOverParts } from './assembly.ts';
import { patchMachine, type StepDefinition } from './step.ts';

/** Labels and stamps stay. They do nothing by themselves, and let Quorate take the cluster back as it is. */

export const orphanMachine: StepDefinition<{ machine: string }> = {
  describe: ({ machine }) => `Leave ${machine} running, with no owner`,
  async run({ machine }, context) {
    // Or the garbage collector would take them along with this object.
    await handOverParts(context, machine, { all: true });
    const annotations = { [ANNOTATION.memberHook]: null };
    await patchMachine(context, machine, { metadata: { annotations, ownerReferences: null } });
  },
};

export const orphanSecret: StepDefinition<{ purpose: SecretPurpose }> = {
  describe: ({ purpose }) => `Leave the cluster's "${purpose}" Secret, with no owner`,
  async run({ purpose }, { clients, vault, owner }) {
    const metadata = vault[purpose]?.metadata;
    if (!metadata) return;
    const others = metadata.ownerReferences?.filter(({ uid }) => uid !== owner.metadata.uid) ?? [];
    const patch = { resourceVersion: metadata.resourceVersion, ownerReferences: others.length > 0 ? others : null };
    await clients.kube.patch(SECRETS, metadata, { metadata: patch });
  },
};
