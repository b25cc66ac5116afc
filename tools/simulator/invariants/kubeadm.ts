import { ANNOTATION, recordName } from '../../../lib/api/names.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { isRunning } from '../../model/etcd.ts';
import { find } from '../../model/objects.ts';
import type { Etcd, State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import * as query from '../cluster/queries.ts';
import { recordIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import type { Memory } from './memory.ts';

/** What an EtcdMaintenance promises to a KubeadmControlPlane with stacked etcd. */

/** Its controller creates and deletes no Machine, and removes no member, while a member is being defragmented. */
export function* checkKubeadmStandsStill(before: State, after: State, { pauses }: Memory): Findings {
  const members = (state: State): Etcd['members'] => state.etcds.flatMap((etcd) => etcd.members);
  const busy = members(before).find((member) => member.busy && isRunning(before, member));
  if (!busy || query.isTearingDown(before)) return;
  const kept = (state: State): number => query.machinesOf(state, 'cp').filter((each) => !isDeleting(each)).length;
  if (kept(before) === kept(after) && members(before).length <= members(after).length) return;
  // A person who pauses and unpauses the control plane takes Quorate's hold away.
  const isKnown = recordIn(before)?.controlPlane.space?.busy?.member === busy.id && !('cp' in pauses);
  const message = `the KubeadmControlPlane changed its machines while ${busy.name} was being defragmented`;
  yield [isKnown ? 'defragments-between-rollouts' : 'forgotten-defragmentation', message];
}

/** No defragmentation begins between two steps of a rollout. */
export function* checkNoRolloutUnderWay(state: State): Findings {
  const kinds = new Set(query.serversOf(state, 'cp').map(({ version, template }) => `${version} ${template}`));
  if (kinds.size > 1) yield ['defragments-between-rollouts', 'a member was defragmented in the middle of a rollout'];
}

/** What is left of Quorate once the EtcdMaintenance is gone. */
export function traceOfMaintenance(state: State): string | undefined {
  if (find(state, CONFIG_MAPS, recordName(KEY.name))) return 'the record is left';
  const { metadata, status } = query.present(query.objectOf(state, 'cp'), 'the KubeadmControlPlane');
  const annotation = Object.keys(metadata.annotations ?? {}).find((name) => name !== ANNOTATION.recoveredFrom);
  const condition = status?.conditions?.find(({ type }) => type !== 'Paused' && type !== 'RollingOut')?.type;
  return (annotation ?? condition) && `the KubeadmControlPlane still has ${annotation ?? condition}`;
}
