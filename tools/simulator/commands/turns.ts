import assert from 'node:assert/strict';
import { z } from 'zod';
import { rolloutId } from '../../../functions/model/rollout-id.ts';
import { carrierOfGoNow } from '../../../functions/model/turn.ts';
import { formatKey } from '../../../lib/api/cluster-key.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import type { MaintenanceWindow } from '../../../lib/api/maintenance-window.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { placesOf, ROLLOUT_POLICIES, type RolloutPolicy } from '../../../lib/api/rollout-policy.ts';
import { create, patch } from '../../model/api-server.ts';
import { all, amend, find, remove } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import { hasKubeadm, objectOf, reporterOf, ROLES, wantedSpec, type Role as RoleName } from '../cluster/queries.ts';
import { changeSpec } from './edits.ts';
import { command, commandWithList, Count, required, Role } from './command.ts';

/** Maintenance windows and RolloutPolicies. The other clusters of a policy don't exist here. */

const Name = z.string();

function setWindow(state: State, role: RoleName, maintenanceWindow: MaintenanceWindow | null): void {
  const [maintenance] = all(state, ETCD_MAINTENANCES);
  if (role === 'cp' && maintenance)
    patch(state, maintenance, maintenance.metadata.name, { spec: { maintenanceWindow } });
  else {
    required(role === 'etcd' || !hasKubeadm(state), 'a KubeadmControlPlane has no window');
    changeSpec(state, role, { maintenanceWindow });
  }
}

const policyNamed = (state: State, name: string): RolloutPolicy =>
  required(find(state, ROLLOUT_POLICIES, name), 'there is no such policy');

/** Takes away the windows, and gives each policy a place. */
export function allowRollouts(state: State): void {
  for (const role of ROLES) {
    const spec = role === 'cp' && hasKubeadm(state) ? all(state, ETCD_MAINTENANCES)[0]?.spec : wantedSpec(state, role);
    if (spec?.maintenanceWindow) setWindow(state, role, null);
  }
  for (const policy of all(state, ROLLOUT_POLICIES)) {
    if (policy.spec.maxConcurrent === 0) patch(state, policy, policy.metadata.name, { spec: { maxConcurrent: 1 } });
  }
}

export const TURNS = {
  /** A daily window that opens so many minutes after this minute began, and lasts so many. */
  window: command([Role, Count, Count], ({ state }, role, opensIn, durationMinutes) => {
    const start = new Date(state.now + 60_000 * opensIn).toISOString().slice(11, 16);
    setWindow(state, role, { start, durationMinutes });
  }),
  /** Creates or changes a policy that selects every cluster. */
  policy: command([Name, Count], ({ state }, name, maxConcurrent) => {
    if (find(state, ROLLOUT_POLICIES, name)) patch(state, ROLLOUT_POLICIES, name, { spec: { maxConcurrent } });
    else create(state, ROLLOUT_POLICIES, { metadata: { name }, spec: { clusterSelector: {}, maxConcurrent } });
  }),
  /** Gives a policy an order, in which this cluster is in the last group. */
  'order-policy': command([Name], ({ state }, name) =>
    patch(state, policyNamed(state, name), name, {
      spec: { order: { label: 'stage', values: ['canary'], delaySeconds: 5 } },
    }),
  ),
  'delete-policy': command([Name], ({ state }, name) => remove(state, policyNamed(state, name))),
  unselect: command([Name], ({ state }, name) =>
    patch(state, policyNamed(state, name), name, { spec: { clusterSelector: { matchLabels: { other: 'yes' } } } }),
  ),
  'lose-places': command([Name], ({ state }, name) =>
    amend(state, policyNamed(state, name), { metadata: { annotations: { [ANNOTATION.places]: null } } }),
  ),
  /** What `quorate rollout now` does. */
  'go-now': command([], ({ state }) => {
    const [maintenance] = all(state, ETCD_MAINTENANCES);
    const objects = { controlPlane: objectOf(state, 'cp'), etcdCluster: objectOf(state, 'etcd'), maintenance };
    const carrier = required(carrierOfGoNow(objects), 'the cluster is gone');
    amend(state, carrier, { metadata: { annotations: { [ANNOTATION.rollOutNow]: rolloutId(objects, KEY.name) } } });
  }),
};

export const TURN_EXPECTATIONS = {
  /** The state of this cluster's entry in a policy, or nothing if it has none. */
  place: commandWithList([Name], ({ state }, states, name) => {
    const own = placesOf(policyNamed(state, name)).clusters.filter(({ cluster }) => cluster === formatKey(KEY));
    assert.deepEqual(
      own.map((entry) => entry.state),
      states,
    );
  }),
  /** `status.rollout.phase`, or nothing. */
  rollout: command([Role, Name.optional()], ({ state }, role, phase) => {
    const { status = {} } = reporterOf(state, role) ?? {};
    assert.equal('rollout' in status ? status.rollout?.phase : undefined, phase);
  }),
  /** Whether the control plane is on hold. */
  held: command([z.stringbool()], ({ state }, held) =>
    assert.equal(ANNOTATION.paused in (objectOf(state, 'cp')?.metadata.annotations ?? {}), held),
  ),
};
