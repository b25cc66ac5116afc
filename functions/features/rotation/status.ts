import { KEY_TITLES, type RotationPhase, type RotationStatus } from '../../../lib/api/rotation.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { publishedSince } from '../../model/key-users.ts';
import type { PoolContext } from '../../model/pool.ts';
import { rotationsOf } from '../../model/rotation.ts';
import { whyRotationWaits } from './rules.ts';
import { workersToReplace } from './workload.ts';

const MAX_WORKERS = 100;

const MEANINGS: Record<RotationPhase, string> = {
  Pending: 'The rotation has not started.',
  TrustBoth: 'New machines trust both keys, and the old key signs for them.',
  SignWithNew: 'New machines trust both keys, and the new key signs for them.',
  DropOld: "The old key is deleted, and new machines don't trust it. The rotation can't be taken back.",
  SignWithOld: 'The rotation is being taken back. New machines trust both keys, and the old key signs for them.',
  DropNew: "The rotation is being taken back. The new key is deleted, and new machines don't trust it.",
  Complete: '',
};

export function rotationStatuses({ world, scope, now }: PoolContext): RotationStatus[] | undefined {
  const statuses = rotationsOf(world)
    .filter((rotation) => rotation.scope === scope)
    .map((rotation): RotationStatus => {
      const { key, generation, phase, waitingFor } = rotation;
      const meaning = MEANINGS[phase] || `Every machine has generation ${generation} of ${KEY_TITLES[key]}.`;
      const why = waitingFor.length === 0 ? whyRotationWaits(world, rotation, now) : undefined;
      const message = why ? `${meaning} ${why.message}` : meaning;
      const machines = [...waitingFor, ...workersToReplace(world, rotation).slice(0, MAX_WORKERS)];
      const since = publishedSince(world, rotation);
      const workloadCutoff = since === undefined ? undefined : timestamp(since);
      return {
        key,
        generation,
        phase,
        waitingFor: machines.length > 0 ? machines : undefined,
        workloadCutoff,
        message,
      };
    });
  return statuses.length > 0 ? statuses : undefined;
}
