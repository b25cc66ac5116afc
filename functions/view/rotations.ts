import { KEY_TITLES, type RotationPhase, type RotationStatus } from '../../lib/api/rotation.ts';
import type { RotationView } from './cluster-view.ts';

const FORWARD: RotationPhase[] = ['TrustBoth', 'SignWithNew', 'DropOld'];
const BACK: RotationPhase[] = ['SignWithOld', 'DropNew'];

export function rotationView(status: RotationStatus): RotationView {
  const title = KEY_TITLES[status.key];
  return {
    ...status,
    title: title.replace(/^the /, '').replace(/^(?!etcd)./, (first) => first.toUpperCase()),
    phases: BACK.includes(status.phase) ? BACK : FORWARD,
  };
}
