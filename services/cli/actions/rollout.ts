import { resourceOf } from '../../../functions/effects/step.ts';
import { setGoNow } from '../../../functions/features/turns/effects/go-now.ts';
import { rolloutId } from '../../../functions/model/rollout-id.ts';
import { carrierOfGoNow } from '../../../functions/model/turn.ts';
import { managedControlPlane, type Owner } from '../../../functions/model/world.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { print, printNote } from '../output/terminal.ts';
import { EXIT } from './exit-codes.ts';
import { findOwners, type Owners, type Session } from './session.ts';

/** These commands only write `spec.rollout`, or an annotation. The workers act on it. */

type Change = (session: Session, options: { cluster: string }) => Promise<typeof EXIT.ok>;

export const pause: Change = (session, { cluster }) => setPaused(session, cluster, true);
export const resume: Change = (session, { cluster }) => setPaused(session, cluster, false);

async function setPaused(session: Session, cluster: string, paused: boolean): Promise<typeof EXIT.ok> {
  const { controlPlane, etcdCluster } = await findOwners(session, cluster);
  const kubeadm = isKubeadm(controlPlane);
  const cannotPause =
    'A KubeadmControlPlane has no spec.rollout.paused, so its own controller goes on replacing machines.';
  if (kubeadm && !etcdCluster) throw new UserError(cannotPause);
  const owners = { etcdCluster, controlPlane: kubeadm ? undefined : controlPlane };
  await setRollout(session, owners, { paused }, paused ? 'paused' : 'resumed');
  if (kubeadm && paused) printNote([{ text: cannotPause, colour: 'yellow' }]);
  return EXIT.ok;
}

export const restart: Change = async (session, { cluster }) => {
  const owners = await findOwners(session, cluster);
  requireUnpaused(owners, cluster);
  await setRollout(session, owners, { after: timestamp(Date.now()) }, 'restarted');
  return EXIT.ok;
};

/** The annotation names the present specs, and the workers remove it once nothing is left to do for those. */
export const now: Change = async ({ kube, namespace }, { cluster }) => {
  const owners = await findOwners({ kube, namespace }, cluster);
  requireUnpaused(owners, cluster);
  const carrier = carrierOfGoNow(owners);
  if (!carrier) throw new UserError(`Quorate replaces no machine of ${cluster}, so nothing waits.`);
  await setGoNow(kube, carrier, rolloutId(owners, cluster));
  print([`What is due in ${cluster} goes ahead now. A later change waits for its turn again.`]);
  return EXIT.ok;
};

function requireUnpaused({ etcdCluster, controlPlane }: Owners, cluster: string): void {
  if ([etcdCluster, controlPlane].some((owner) => owner?.spec.rollout?.paused)) {
    throw new UserError(`The rollout of ${cluster} is paused. Run \`quorate rollout resume ${cluster}\` first.`);
  }
}

/** Writes the EtcdCluster first, so that the control plane is on hold before it can start, and rolls out only once. */
async function setRollout(
  { kube }: Session,
  { controlPlane, etcdCluster }: Owners,
  rollout: { paused: boolean } | { after: string },
  done: string,
): Promise<void> {
  const write = async (owner: Owner, spec: object): Promise<void> => {
    await kube.patch(resourceOf(owner), owner.metadata, { spec });
    print([`${owner.kind} ${owner.metadata.name} ${done}`]);
  };
  // The workers would undo a change to an EtcdCluster that follows a template.
  const template = managedControlPlane({ controlPlane })?.spec.etcdClusterTemplate && {
    etcdClusterTemplate: { spec: { rollout } },
  };
  if (etcdCluster && !template) await write(etcdCluster, { rollout });
  if (controlPlane) await write(controlPlane, { rollout, ...template });
}
