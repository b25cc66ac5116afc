import { KEY_TITLES, ROTATED_KEYS, type RotationRequests } from '../../../lib/api/rotation.ts';
import type { Write } from '../review/write.ts';

function requestsIn({ spec }: Write['written']): RotationRequests {
  return { ...spec.rotation, ...('etcdClusterTemplate' in spec && spec.etcdClusterTemplate?.spec.rotation) };
}

/** Says what a change of `spec.rotation` does, as far as the stored status shows where each rotation stands. */
export function rotationWarnings({ written, stored }: Write): string[] {
  if (!stored) return [];
  const [before, after] = [requestsIn(stored), requestsIn(written)];
  return ROTATED_KEYS.flatMap((key) => {
    const [was, wanted] = [before[key]?.generation ?? 0, after[key]?.generation ?? 0];
    const { generation = 0, phase } = stored.status?.rotations?.find((each) => each.key === key) ?? {};
    if (wanted > Math.max(was, generation))
      return `This change rotates ${KEY_TITLES[key]}, which replaces the machines three times.`;
    if (wanted >= was) return [];
    if (phase === 'DropOld') return `The rotation of ${KEY_TITLES[key]} goes on: it is too late to take it back.`;
    return phase === 'TrustBoth' || phase === 'SignWithNew'
      ? `This change takes back the rotation of ${KEY_TITLES[key]}.`
      : [];
  });
}
