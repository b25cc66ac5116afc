import { findCondition } from '../../lib/kube/objects.ts';
import { progressTypeOf } from '../model/conditions.ts';
import type { Reporter } from '../model/world.ts';
import type { WaitView, WarningView } from './cluster-view.ts';
import { adviceOn } from './remedies.ts';

const NEEDS: WaitView['needs'][] = ['person', 'pause', 'turn', 'time'];
/** These reasons only refer to the other object, whose own wait says more, so they sort later. */
const INDIRECT_REASONS = [
  'WaitingForEtcd',
  'WaitingForControlPlane',
  'ExternalEtcdUndergoingUpgrade',
  'WaitingForEndpoints',
];
const WARNINGS = [
  'CertificatesValid',
  'CAKeyProtected',
  'SpaceAvailable',
  'BackupsHealthy',
  'BackupsComplete',
  'ChangesBackedUp',
  'FailureDomainsSpread',
];

export function waitsOf(owners: Reporter[]): WaitView[] {
  const order = ({ needs, reason }: WaitView): number =>
    NEEDS.indexOf(needs) + Number(INDIRECT_REASONS.includes(reason));
  return owners.flatMap((owner) => waitOf(owner) ?? []).sort((a, b) => order(a) - order(b));
}

function waitOf(owner: Reporter): WaitView | undefined {
  const progress = findCondition(owner, progressTypeOf(owner));
  const waiting = (reason: string, message: string, since?: string): WaitView => {
    return { kind: owner.kind, name: owner.metadata.name, reason, message, since, ...adviceOn(reason) };
  };
  if (!progress) return waiting('NotObserved', 'No worker has looked at it yet.', owner.metadata.creationTimestamp);
  // If no worker is running, the old condition stays in place after the spec changes, and must not be shown as current.
  if (progress.observedGeneration !== owner.metadata.generation)
    return waiting('NotObserved', 'No worker has looked at its latest spec yet.');
  if (progress.status === 'True') return undefined;
  return waiting(progress.reason, progress.message, progress.lastTransitionTime);
}

export function warningsOf(owners: Reporter[]): WarningView[] {
  return WARNINGS.flatMap((condition) =>
    owners.flatMap((owner) => {
      const found = findCondition(owner, condition);
      // A pause and a restore are shown already.
      if (found?.status !== 'False' || ['Paused', 'Restoring'].includes(found.reason)) return [];
      const { reason, message, lastTransitionTime: since } = found;
      return { kind: owner.kind, name: owner.metadata.name, condition, reason, message, since };
    }),
  );
}
