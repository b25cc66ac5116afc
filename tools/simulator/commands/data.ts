import { create, patch } from '../../model/api-server.ts';
import { changeEtcd, isRunning, votersIn } from '../../model/etcd.ts';
import { all, remove, store } from '../../model/objects.ts';
import { changeServer } from '../../model/state.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import type { Simulation } from '../engine/simulation.ts';
import { etcdOf, objectOf, serverFor, servingEtcds } from '../cluster/queries.ts';
import { KEY } from '../cluster/manifests.ts';

/** The commands about etcd's data: backups, restores, space and certificates. */

const GIB = 1024 ** 3;

const onEtcd =
  (change) =>
  (simulation: Simulation, ...words: string[]) => {
    const etcd = etcdOf(simulation);
    if (etcd) changeEtcd(simulation.state, etcd, change(etcd, simulation.state, ...words));
  };
const sized = ({ members }, sizeBytes, usedBytes) => members.map((member) => ({ ...member, sizeBytes, usedBytes }));
const request = (state, name, spec) => ({
  metadata: { ...KEY, name: `${name}-${state.serial}` },
  spec: { clusterName: KEY.name, ...spec },
});

export const CARE = {
  backup: ({ state }) => create(state, ETCD_BACKUPS, request(state, 'manual', {})),
  /** From the newest `backup`, or from a `member` that is running. */
  restore(simulation, source) {
    const { state, memory } = simulation;
    const replacesClusterID = objectOf(state, 'etcd')?.status?.clusterID;
    const etcd = state.etcds.find(({ id }) => id === replacesClusterID);
    if (!etcd) return;
    const member = votersIn(etcd).find((voter) => isRunning(state, voter))?.id ?? 'ab';
    const backup = all(state, ETCD_BACKUPS).at(-1)?.metadata.name ?? 'none';
    const from = source === 'member' ? { member } : { backup };
    create(state, ETCD_RESTORES, request(state, 'restore', { replacesClusterID, from }));
    simulation.memory = { ...memory, asked: true };
  },
  'call-off': ({ state }) => remove(state, all(state, ETCD_RESTORES).at(-1)),
  /** A schedule for every so many minutes, or `none`. */
  schedule({ state }, minutes) {
    const backup = { schedule: minutes === 'none' ? null : `*/${minutes} * * * *` };
    const etcd = objectOf(state, 'etcd');
    patch(state, etcd ?? objectOf(state, 'cp'), KEY.name, { spec: etcd ? { backup } : { stackedEtcd: { backup } } });
  },
  /** `up`, `down` or `truncates`. */
  storage: ({ state }, how) =>
    (state.provider = { ...state.provider, storageDown: how === 'down', truncates: how === 'truncates' }),
  'damage-backup': ({ state }) => (state.bucket = state.bucket.with(-1, { ...state.bucket.at(-1), damaged: true })),
  'lose-backup-status': ({ state }) =>
    all(state, ETCD_BACKUPS).map((each) => store(state, { ...each, status: undefined })),
  'lose-restore-status': ({ state }) =>
    all(state, ETCD_RESTORES).map((each) => store(state, { ...each, status: undefined })),
  'lose-tasks': ({ state }) => (state.tasks = undefined),
  /** A client writes, if it can. */
  write({ state }) {
    for (const etcd of servingEtcds(state)) changeEtcd(state, etcd, { revision: (etcd.revision ?? 1) + 1 });
  },
  fragment: onEtcd((etcd) => ({ members: sized(etcd, GIB, GIB / 10), liveBytes: GIB / 10 })),
  /** With history, or with `live` data. */
  fill: onEtcd((etcd, _, what) => ({
    members: sized(etcd, 2 * GIB, 2 * GIB),
    liveBytes: what === 'live' ? 2 * GIB : GIB / 10,
    alarms: [{ type: 'NOSPACE', member: etcd.members[0].id }],
  })),
  'delete-data': onEtcd(({ revision = 1 }) => ({ liveBytes: GIB / 10, revision: revision + 1 })),
  corrupt: onEtcd((_, state, target) => ({
    alarms: [{ type: 'CORRUPT', member: serverFor(state, target)?.member.id }],
  })),
  /** Its certificates have a year to go, out of ten; or are just `due` for renewal; or are `ending` in a minute; or have `expired`. */
  age({ state }, target, how) {
    const server = serverFor(state, target);
    if (!server) return;
    const machine = all(state, { kind: 'Machine' }).find(({ metadata }) => metadata.name === server.machine);
    const year = 365 * 86_400_000;
    const creationTimestamp = new Date(state.now - 9 * year).toISOString();
    store(state, { ...machine, metadata: { ...machine.metadata, creationTimestamp } });
    changeServer(state, server, {
      expiresAt: state.now + ({ expired: 0, ending: 60_000, due: 4 * year }[how] ?? year),
    });
  },
};

export function healCare(simulation: Simulation) {
  if (simulation.state.provider.storageDown) CARE.storage(simulation, 'up');
}
