import { z } from 'zod';
import { withoutState } from '../../../functions/features/backup/effects/resources.ts';
import { CLUSTER_KEYS } from '../../../functions/model/keys.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { ownerReference, type KubeObject, type Secret } from '../../../lib/kube/objects.ts';
import { CRDS, SECRETS } from '../../../lib/kube/resources.ts';
import { create } from '../../model/api-server.ts';
import { controlPlaneIn } from '../../model/machine-controller.ts';
import { KUBEADM_FINALIZER } from '../../model/kubeadm-controller.ts';
import { all, amend, find, remove } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { planRecovery } from '../../recover/manifests.ts';
import { KEY, TEMPLATES } from '../cluster/manifests.ts';
import { annotationOf, hasKubeadm, objectOf, present, ROLES, secretFor } from '../cluster/queries.ts';
import type { Simulation } from '../engine/simulation.ts';
import type { Pauses } from '../invariants/memory.ts';
import { command, required } from './command.ts';
import { ownerOf } from './edits.ts';

/** The commands by which a cluster is lost with its management cluster, and comes back from the bucket. */

const Key = z.enum(CLUSTER_KEYS);

/** What a person would have kept of the management cluster. Only a backup without objects needs it. */
function savedManifests(state: State): KubeObject[] {
  const owners = [...all(state, ETCD_CLUSTERS), ...all(state, ETCD_MAINTENANCES), controlPlaneIn(state)];
  return [...owners.filter((owner) => owner !== undefined), ownerOf(state, 'cluster')].map(withoutState);
}

/** A person's pause comes back with the object that has it. */
function pausesIn(state: State): Pauses {
  const paused = [
    ...ROLES.filter((role) => annotationOf(objectOf(state, role), ANNOTATION.paused) === 'true'),
    ...(ownerOf(state, 'cluster').spec?.paused ? ['cluster'] : []),
  ];
  return Object.fromEntries(paused.map((what) => [what, state.serial]));
}

/** Destroys every machine and the management cluster, and creates what `quorate recover` would. */
function recover(simulation: Simulation): void {
  const { state } = simulation;
  const backup = required(
    all(state, ETCD_BACKUPS).findLast(({ spec }) => spec.stored),
    'no backup is stored',
  );
  const { storage, path } = present(backup.spec.stored, "the backup's place");
  const found = required(
    state.bucket?.find((each) => each.path === path),
    'the backup is not in the bucket',
  );
  const { status } = ownerOf(state, 'cluster');
  const { storageSecrets, ...plan } = planRecovery({
    found,
    resources: found.resources,
    written: [...(found.resources ? [] : savedManifests(state)), ...all(state, TEMPLATES).map(withoutState)],
    storage,
    storageSecrets: [withoutState(present(find(state, SECRETS, 'storage'), "the storage's Secret"))],
    replayTo: 'Latest',
  });
  const oldKeys = CLUSTER_KEYS.map((key): Secret => withoutState(required(secretFor(state, key), 'a key is lost')));

  const management = { [CRDS.kind]: all(state, CRDS) };
  Object.assign(state, { management, servers: [], etcds: [], nodes: [], tasks: undefined });
  state.now += 60_000;
  for (const object of [...storageSecrets, plan.backup, ...plan.objects]) create(state, object, object);
  const cluster = amend(state, ownerOf(state, 'cluster'), {
    metadata: { finalizers: ['cluster.cluster.x-k8s.io'] },
    status: { initialization: { infrastructureProvisioned: true }, failureDomains: status?.failureDomains },
  });
  amend(state, ownerOf(state, 'cp'), {
    metadata: {
      ownerReferences: [ownerReference(cluster, 'controller')],
      ...(hasKubeadm(state) && { finalizers: [KUBEADM_FINALIZER] }),
    },
  });
  amend(state, present(find(state, SECRETS, 'storage'), "the storage's Secret"), {
    metadata: { ownerReferences: [ownerReference(cluster)] },
  });
  // As after `lose-secret`, a Secret that is issued now gets another key, and `heal` brings back any that is missing.
  simulation.lostSecrets = oldKeys.map((secret) => ({ ...secret, metadata: { ...KEY, ...secret.metadata } }));
  simulation.memory = {
    peak: simulation.memory.peak,
    pauses: pausesIn(state),
    oldKeys,
    rotated: simulation.memory.rotated,
  };
}

export const RECOVERY = {
  recover: command([], recover),
  /** A person creates a Secret with the old cluster's key. With another name, it gets the key of that Secret. */
  'supply-key': command([Key, Key.optional()], ({ state, memory }, key, from = key) => {
    const { data } = required(memory.oldKeys?.[CLUSTER_KEYS.indexOf(from)], 'the cluster was not recovered');
    create(state, SECRETS, { metadata: { ...KEY, name: `${KEY.name}-${key}` }, data });
  }),
  'delete-key': command([Key], ({ state }, key) => remove(state, required(secretFor(state, key), 'it does not exist'))),
  'ignore-backup-keys': command([z.literal('off').optional()], ({ state }, off) => {
    const { name } = required(all(state, ETCD_BACKUPS).at(-1), 'there is no EtcdBackup').metadata;
    const annotations = { [ANNOTATION.ignoreBackupKeys]: off ? null : name };
    amend(state, ownerOf(state, 'cluster'), { metadata: { annotations } });
  }),
};
