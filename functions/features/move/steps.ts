import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION, SECRET_PURPOSES, type SecretPurpose } from '../../../lib/api/names.ts';
import { annotateOwner, machineNamed, type StepDefinitions } from '../../effects/step.ts';
import { placeholderNodeName } from '../../model/nodes.ts';
import { ETCD_SECRETS, type Scope } from '../../model/world.ts';
import { takeOverSecret } from '../secrets/effects/store.ts';

export const moveSteps = {
  'set-placeholder-node': {
    describe: ({ machine, present }) =>
      present
        ? `Give ${machine} a placeholder Node name, for a move`
        : `Take the placeholder Node name from ${machine}`,
    async run({ machine, present }, context) {
      const facts = machineNamed(context, machine);
      if (!facts) return;
      const status = { nodeRef: present ? { name: placeholderNodeName(facts) } : null };
      const patch = { metadata: { uid: facts.uid }, status };
      await context.clients.kube.patch(MACHINES, { ...context.world.key, name: machine }, patch, 'status');
    },
  },

  // A restore from a backup drops owner references. Without them, keys would outlive their cluster and be left out of a move.
  'finish-arrival': {
    describe: () => 'Resume work: all the objects have arrived after a move or a restore',
    async run(_, context) {
      const { world, scope, record } = context;
      const issuerOf = (purpose: SecretPurpose): Scope =>
        world.etcdCluster && ETCD_SECRETS.includes(purpose) ? 'etcd' : 'controlPlane';
      const issued = SECRET_PURPOSES.filter((each) => world.secrets[each]?.ours && issuerOf(each) === scope);
      await Promise.all(issued.map((purpose) => takeOverSecret(context, purpose)));
      // Any write gives the record its owner.
      await record.update(() => {});
      await annotateOwner(context, { [ANNOTATION.arriving]: null, [ANNOTATION.prepareMove]: null });
    },
  },
} satisfies StepDefinitions;
