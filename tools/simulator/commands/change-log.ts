import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { create } from '../../model/api-server.ts';
import { changeEtcd } from '../../model/etcd.ts';
import { KEY } from '../cluster/manifests.ts';
import { sleep } from '../engine/clock.ts';
import { runWorker } from '../engine/worker.ts';
import { REVISIONS_ASKED_FOR } from '../invariants/change-log.ts';
import { command, required } from './command.ts';
import { etcdInUse } from './faults.ts';

/** The commands about the log of changes. A history has no log until it says `log-changes`, since that takes time. */
export const CHANGE_LOG = {
  /** Runs one job now. From then on, one runs before each reconcile that comes half a minute later. */
  'log-changes': command([], async (simulation) => {
    simulation.state.changeProgress ??= { since: simulation.state.now };
    sleep(simulation, 50);
    await runWorker(simulation, undefined, { task: 'changes' });
  }),
  compact: command([], (simulation) => {
    const etcd = etcdInUse(simulation);
    changeEtcd(simulation.state, etcd, { compacted: etcd.revision });
  }),
  'lose-segment': command([], ({ state }) => {
    const keys = Object.keys(state.objects ?? {}).filter((key) => !key.endsWith('/head'));
    const { [required(keys.at(-1), 'no segment is stored')]: _, ...others } = state.objects ?? {};
    state.objects = others;
  }),
  /** Redis is flushed. */
  'lose-progress': command([], ({ state }) => {
    required(state.changeProgress, 'changes are not logged');
    state.changeProgress = { since: state.now };
  }),
  /** A person keeps the end of the log as a backup. */
  'keep-latest': command([], ({ state }) =>
    create(state, ETCD_BACKUPS, {
      metadata: { ...KEY, name: `latest-${state.serial}` },
      spec: { clusterName: KEY.name, replayTo: 'Latest' },
    }),
  ),
  /** A client makes a mistake, and a person asks for a restore to a second before it. */
  'undo-write': command([], (simulation) => {
    const { state } = simulation;
    const { id, revision = 1 } = etcdInUse(simulation);
    const { copied } = required(state.changeProgress, 'changes are not logged');
    const time = new Date(state.now).toISOString();
    sleep(simulation, 1000);
    const etcd = etcdInUse(simulation);
    changeEtcd(state, etcd, { revision: (etcd.revision ?? 1) + 1 });
    const annotations = { [REVISIONS_ASKED_FOR]: JSON.stringify({ least: copied?.revision ?? 0, most: revision }) };
    create(state, ETCD_RESTORES, {
      metadata: { ...KEY, name: `restore-${state.serial}`, annotations },
      spec: { clusterName: KEY.name, replacesClusterID: id, from: { time } },
    });
    simulation.memory = { ...simulation.memory, restoreRequested: true };
  }),
};
