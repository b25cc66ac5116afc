import { resourceOf } from '../../../functions/effects/step.ts';
import { managedControlPlane, type Owner } from '../../../functions/model/world.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { print, printNote } from '../output/terminal.ts';
import { EXIT } from './exit-codes.ts';
import { findOwners, type Owners, type Session } from './session.ts';

/** These commands only write `spec.rollout`. The workers act on it. */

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
  if ([owners.etcdCluster, owners.controlPlane].some((owner) => owner?.spec.rollout?.paused)) {
    throw new UserError(`The rollout of ${cluster} is paused. Run \`quorate rollout resume ${cluster}\` first.`);
  }
  await setRollout(session, owners, { after: timestamp(Date.now()) }, 'restarted');
  return EXIT.ok;
};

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
