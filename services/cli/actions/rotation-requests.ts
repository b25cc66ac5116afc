import { etcdLayout } from '../../../functions/model/etcd.ts';
import { managedControlPlane, type MachineOwner } from '../../../functions/model/world.ts';
import {
  KEY_TITLES,
  ROTATED_KEYS,
  type RotatedKey,
  type RotationRequest,
  type RotationRequests,
  type RotationStatus,
} from '../../../lib/api/rotation.ts';
import { UserError } from '../../../lib/process/errors.ts';
import type { Owners } from './session.ts';

/** What `quorate rotate` has to write for each key, or why it refuses. */

export type KeyChoice = RotatedKey | 'all';

export interface Target {
  key: RotatedKey;
  /** The object whose spec asks for the rotation. */
  owner: MachineOwner;
  /** The request is in `spec.etcdClusterTemplate`, because the workers would undo a change to that EtcdCluster. */
  inTemplate: boolean;
  request?: RotationRequest;
  status?: RotationStatus;
}

/** Finds the key, or says why Quorate can't rotate it. */
function targetOf(cluster: string, owners: Owners, key: RotatedKey): Target | string {
  const { etcdCluster } = owners;
  const controlPlane = managedControlPlane(owners);
  const { mode } = etcdLayout(owners);
  const refusal = (why: string): string => `Quorate can't rotate ${KEY_TITLES[key]} of ${cluster}, because ${why}.`;
  const isDedicated = key === 'etcd' && mode === 'managed';
  if (key === 'etcd' && mode === 'unmanaged') return refusal('it does not run that etcd');
  const reporter = isDedicated ? etcdCluster : controlPlane;
  if (!reporter && isDedicated) return refusal('its EtcdCluster does not exist');
  if (!reporter)
    return refusal(`that needs a ControlPlane, and it has ${owners.controlPlane ? 'a KubeadmControlPlane' : 'none'}`);
  const template = isDedicated ? controlPlane?.spec.etcdClusterTemplate : undefined;
  const owner = template && controlPlane ? controlPlane : reporter;
  const requests: RotationRequests | undefined = (template ?? owner).spec.rotation;
  const status = reporter.status?.rotations?.find((each) => each.key === key);
  return { key, owner, inTemplate: template !== undefined, request: requests?.[key], status };
}

/** `all` stands for the keys that Quorate can rotate in this cluster. */
export function targetsOf(cluster: string, owners: Owners, choices: KeyChoice[]): Target[] {
  const keys = ROTATED_KEYS.filter((key) => choices.includes(key) || choices.includes('all'));
  const found = keys.map((key) => ({ key, target: targetOf(cluster, owners, key) }));
  const targets = found.flatMap(({ target }) => (typeof target === 'string' ? [] : target));
  for (const { key, target } of found) {
    if (typeof target === 'string' && (choices.includes(key) || targets.length === 0)) throw new UserError(target);
  }
  return targets;
}

const generationOf = ({ status }: Target): number => status?.generation ?? 0;
const isAskedFor = (target: Target): boolean => (target.request?.generation ?? 0) > generationOf(target);
export const isUnderWay = (target: Target): boolean =>
  isAskedFor(target) || (target.status !== undefined && target.status.phase !== 'Complete');

/** The request that starts a rotation, or resumes one that is being taken back. There is none if it is under way. */
export function requestToStart(target: Target, secret?: string): RotationRequest | undefined {
  const { key, request, status } = target;
  const phase = status?.phase ?? 'Complete';
  const hasNewKey = ['TrustBoth', 'SignWithNew', 'SignWithOld', 'DropOld'].includes(phase);
  if (secret !== undefined && hasNewKey && secret !== request?.secretRef?.name) {
    const advice = 'Take it back with --undo, or let it end, and then give the Secret';
    throw new UserError(`The rotation of ${KEY_TITLES[key]} has its new key already. ${advice}.`);
  }
  const changesSecret = secret !== undefined && secret !== request?.secretRef?.name;
  if ((isAskedFor(target) || phase === 'DropOld') && !changesSecret) return undefined;
  const generation = Math.max(generationOf(target) + 1, request?.generation ?? 0);
  return { generation, secretRef: secret === undefined ? undefined : { name: secret } };
}

/** The request that takes a rotation back. There is none if it is being taken back already. */
export function requestToUndo(target: Target): RotationRequest | undefined {
  const { key, status } = target;
  if (isAskedFor(target)) return { generation: generationOf(target) };
  if (status?.phase === 'DropOld')
    throw new UserError(
      `The rotation of ${KEY_TITLES[key]} can't be taken back, because the old key has been deleted.`,
    );
  if (!isUnderWay(target)) throw new UserError(`No rotation of ${KEY_TITLES[key]} is under way.`);
  return undefined;
}

/** One patch of the spec for each object, so that its keys start together and share their rollouts. */
export function specPatches(changes: [Target, RotationRequest][]): Map<MachineOwner, object> {
  const groups = Map.groupBy(changes, ([{ owner }]) => owner);
  const patches = [...groups].map(([owner, own]): [MachineOwner, object] => {
    const [inTemplate, inSpec] = [true, false].map((wanted) => {
      const entries = own
        .filter(([target]) => target.inTemplate === wanted)
        .map(([{ key }, { generation, secretRef = null }]) => [key, { generation, secretRef }]);
      return entries.length > 0 ? { rotation: Object.fromEntries(entries) as object } : undefined;
    });
    return [owner, { ...inSpec, ...(inTemplate && { etcdClusterTemplate: { spec: inTemplate } }) }];
  });
  return new Map(patches);
}
