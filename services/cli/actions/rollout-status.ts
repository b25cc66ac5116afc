import type { ClusterView, OwnerView } from '../../../functions/view/cluster-view.ts';
import { isKubeadm, KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { poll, skipRepeats, type Waiting } from './poll.ts';
import type { Session } from './session.ts';
import { readSelected } from './status.ts';
import { print, printNote } from '../output/terminal.ts';

export async function rolloutStatus(
  session: Session,
  { cluster, wait, timeout }: Waiting & { cluster: string },
): Promise<ExitOf<'rollout status'>> {
  const show = skipRepeats((text) => print([text]));
  for await (const pending of poll(() => whatIsPending(session, cluster), timeout)) {
    show(pending ?? `${cluster} is settled.`);
    if (pending === undefined) return EXIT.ok;
    if (!wait) return EXIT.unsuccessful;
  }
  printNote([`The time ran out before ${cluster} was settled.`]);
  return EXIT.timedOut;
}

async function whatIsPending(session: Session, cluster: string): Promise<string | undefined> {
  const [view] = (await readSelected(session, { cluster })) as [ClusterView];
  const { etcd, controlPlane, waits } = view;
  const progress = (label: string, owner?: OwnerView): string[] =>
    owner ? [`${label} ${owner.upToDate}/${owner.desired}`] : [];
  const counts = `Up to date: ${[...progress('etcd', etcd), ...progress('API servers', controlPlane)].join(', ')}.`;
  if (view.stale) return `${counts} ${view.stale.reason}: ${view.stale.message}`;
  const [first] = waits;
  const remedy = first?.needs === 'time' ? '' : (first?.remedy ?? '');
  if (first) return `${counts} ${first.reason}: ${first.message} ${remedy}`;
  const rolling = controlPlane && isKubeadm(controlPlane) && (await isRolling(session, controlPlane.name));
  return rolling ? `${counts} The KubeadmControlPlane's own controller is still rolling out its machines.` : undefined;
}

/** Quorate's condition on a KubeadmControlPlane covers only the handshake, and not the rollout of its machines. */
async function isRolling({ kube, namespace }: Session, name: string): Promise<boolean> {
  const { metadata, spec, status } = (await kube.get(KUBEADM_CONTROL_PLANES, { namespace, name })) ?? {};
  const counts = [status?.replicas, status?.upToDateReplicas, status?.readyReplicas];
  return status?.observedGeneration !== metadata?.generation || counts.some((it) => it !== (spec?.replicas ?? 1));
}
