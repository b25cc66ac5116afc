import { ANNOTATION, SECRET_PURPOSES, type SecretPurpose } from '../../lib/api/names.ts';
import type { Scope, World } from '../observe/world.ts';
import { ownSecret } from './adopt-secret.ts';
import { patchOwner, type StepDefinition } from './step.ts';

const ETCD_SECRETS: readonly SecretPurpose[] = ['managed-etcd', 'etcd', 'apiserver-etcd-client'];

/** A restore drops owner references, without which keys would outlive their cluster and be left out of a move. */
export const finishArrival: StepDefinition<object> = {
  describe: () => 'Carry on after a move or a restore',
  async run(_, context) {
    const { world, scope, record } = context;
    const issued = SECRET_PURPOSES.filter((each) => world.secrets[each]?.ours && issuerOf(world, each) === scope);
    await Promise.all(issued.map((purpose) => ownSecret(context, purpose)));
    // Any write gives the record its owner.
    await record.update(() => {});
    const annotations = { [ANNOTATION.arriving]: null, [ANNOTATION.prepareMove]: null };
    await patchOwner(context, { metadata: { annotations } });
  },
};

function issuerOf({ etcdCluster }: World, purpose: SecretPurpose): Scope {
  return etcdCluster && ETCD_SECRETS.includes(purpose) ? 'etcd' : 'controlPlane';
}
