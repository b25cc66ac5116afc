import { namesOf, pollAfter, wait, type Decision, type Wait } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import {
  isListSent,
  isSameList,
  needsMemberList,
  oldListMessages,
  unacknowledgedMachines,
} from '../../model/forwarders.ts';
import { isListCurrent, nextListNumber, wantedList, type ListContent } from '../../model/member-list.ts';
import { votersOf } from '../../model/members.ts';
import { obstacleToStableEndpoints } from '../../model/stable-endpoints.ts';
import { isEtcdUnseen } from '../../model/unseen-etcd.ts';
import type { World } from '../../model/world.ts';

/**
 * With `endpointMode: Stable`, API servers follow the published members through a list. New machines get it from a Secret,
 * and running ones from etcd, where they also acknowledge it.
 */

// Whoever can reach etcd can leave any number of messages.
const MAX_REMOVALS = 50;

export function updateMemberList({ world }: EtcdPool): Decision {
  const { list, messages, isSecretCurrent, secretProblem } = world.forwarders ?? {};
  const wanted = wantedList(world);
  if (!wanted || secretProblem || namesFormerMember(world, wanted)) return undefined;
  if (list && isListCurrent(world)) return isSecretCurrent ? undefined : { step: 'write-member-list', list };
  // Without the Secret, only etcd knows which numbers the forwarders have seen. But it may take an API server to ask etcd.
  const canAskEtcd = wanted.clusterId !== undefined && wanted.clusterId === world.record.etcd.clusterId;
  if (!list && !messages && canAskEtcd && !isEtcdUnseen(world)) return undefined;
  return { step: 'write-member-list', list: { number: nextListNumber(world), ...wanted } };
}

export function sendMemberList({ world }: EtcdPool): Decision {
  const { list, messages } = world.forwarders ?? {};
  if (!list || !messages || !isListCurrent(world) || isListSent(world)) return undefined;
  return namesFormerMember(world, list) ? undefined : { step: 'send-member-list', list };
}

/** An older copy of the record may publish members that are gone. No forwarder must give up its own list for those. */
function namesFormerMember({ etcd }: World, { clusterId, voters }: ListContent): boolean {
  const present = votersOf(etcd).map(({ endpoint }) => endpoint);
  return etcd.hasQuorum && clusterId === etcd.clusterId && voters.some((voter) => !present.includes(voter));
}

/** Through the old API servers, this gives Quorate its routes to the machines that a restore builds. */
export function sendListToOldEtcd({ world }: EtcdPool): Decision {
  const { list, oldEtcd } = world.forwarders ?? {};
  if (!list || !oldEtcd || !isListCurrent(world)) return undefined;
  const isSent = oldEtcd.messages.some((each) => each.message.kind === 'members' && isSameList(each.list, list));
  return isSent ? undefined : { step: 'send-member-list', list };
}

/** Each acknowledgement makes another one old, so one step after the last of them does for all. */
export function removeOldLists({ world }: EtcdPool): Decision {
  const messages = oldListMessages(world).slice(0, MAX_REMOVALS);
  const isDue = unacknowledgedMachines(world).length === 0 || messages.length === MAX_REMOVALS;
  return messages.length > 0 && isDue ? { step: 'remove-messages', messages } : undefined;
}

/** No watch event tells of an acknowledgement, and it usually comes within two seconds of a change. */
export function pollForAcknowledgements({ record }: World, now: number): number {
  const timers = [...Object.values(record.etcd.timers), ...Object.values(record.controlPlane.timers)];
  return Math.min(2000, pollAfter(Math.max(0, ...timers.map(({ since }) => since)), now));
}

/** A machine that boots, fails or is being deleted is the control plane's to report, until a member has to stay for it. */
export function reportForwarders({ world, now }: EtcdPool): Wait | undefined {
  if (!needsMemberList(world)) return undefined;
  const obstacle = obstacleToStableEndpoints(world);
  if (obstacle || world.record.etcd.restore) return obstacle;
  const behind = unacknowledgedMachines(world).filter(
    ({ name, deleting }) => !deleting && world.record.controlPlane.timers[name]?.state === 'healthy',
  );
  if (behind.length === 0) return undefined;
  const message = `The present endpoints have not been acknowledged by ${namesOf(behind)}.`;
  return wait('WaitingForAcknowledgement', message, pollForAcknowledgements(world, now));
}
