import { z } from 'zod';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { create, patch } from '../../model/api-server.ts';
import { all } from '../../model/objects.ts';
import { KEY } from '../cluster/manifests.ts';
import { etcdOf } from '../cluster/queries.ts';
import { command, required, Role } from './command.ts';
import { ownerOf } from './edits.ts';

/** The commands about undoing an upgrade. */
export const UNDO = {
  /** Restores the oldest backup. The words are `spec.versions`, and a machine template for both roles. */
  'restore-oldest': command(
    [z.enum(['Backup', 'Current']).optional(), z.string().optional()],
    (simulation, versions, name) => {
      const { state, memory } = simulation;
      const backup = required(all(state, ETCD_BACKUPS)[0], 'there is no backup').metadata.name;
      const replacesClusterID = required(etcdOf(simulation), 'there is no etcd').id;
      const templates = name === undefined ? undefined : { controlPlane: name, etcd: name };
      create(state, ETCD_RESTORES, {
        metadata: { ...KEY, name: `restore-${state.serial}` },
        spec: { clusterName: KEY.name, replacesClusterID, from: { backup }, versions, templates },
      });
      simulation.memory = { ...memory, restoreRequested: true };
    },
  ),
  'allow-upgrade-again': command([Role], ({ state }, role) =>
    patch(state, ownerOf(state, role), KEY.name, { metadata: { annotations: { [ANNOTATION.undoneUpgrade]: null } } }),
  ),
};
