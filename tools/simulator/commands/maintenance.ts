import assert from 'node:assert/strict';
import { z } from 'zod';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { create, patch } from '../../model/api-server.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { all, find, remove } from '../../model/objects.ts';
import { KEY } from '../cluster/manifests.ts';
import { annotationOf, maintenanceIn, objectOf } from '../cluster/queries.ts';
import { command, commandWithList, required } from './command.ts';

/** The commands and expectations about EtcdMaintenances. */

export const MAINTENANCE = {
  'add-maintenance': command([z.string().default(KEY.name)], ({ state }, name) => {
    required(!find(state, ETCD_MAINTENANCES, name), 'it exists already');
    create(state, ETCD_MAINTENANCES, { metadata: { ...KEY, name }, spec: { clusterName: KEY.name } });
  }),
  'delete-maintenance': command([], ({ state }) =>
    remove(state, required(maintenanceIn(state), 'there is no EtcdMaintenance')),
  ),
  'pause-maintenance': command([], ({ state }) => {
    const maintenance = required(hasStackedKubeadm(state) && maintenanceIn(state), 'no EtcdMaintenance is in use');
    patch(state, maintenance, maintenance.metadata.name, { metadata: { annotations: { [ANNOTATION.paused]: '' } } });
  }),
};

export const MAINTENANCE_EXPECTATIONS = {
  /** The reason of `Settled` on each EtcdMaintenance, oldest first. */
  maintenances: commandWithList([], ({ state }, reasons) => {
    const shown = all(state, ETCD_MAINTENANCES).map((each) => findCondition(each, 'Settled')?.reason);
    assert.deepEqual(shown, reasons);
  }),
  /** The value of the control plane's paused annotation. Without a word, it has none. */
  'paused-for': command([z.string().optional()], ({ state }, value) =>
    assert.equal(annotationOf(objectOf(state, 'cp'), ANNOTATION.paused), value),
  ),
};
