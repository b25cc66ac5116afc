import { z } from 'zod';
import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import type { ObjectMeta } from '../../../lib/kube/objects.ts';
import type { Resource } from '../../../lib/kube/resources.ts';
import { create, patch } from '../../model/api-server.ts';
import { changeEtcd, isRunning, votersIn } from '../../model/etcd.ts';
import { modelCertificate, readModelCertificate } from '../../model/member-pki.ts';
import { all, remove, store } from '../../model/objects.ts';
import { changeProvider, changeServer, type Etcd, type EtcdMember, type State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import {
  KINDS,
  machineOf,
  maintenanceIn,
  memberRole,
  objectOf,
  present,
  reporterOf,
  servingEtcds,
} from '../cluster/queries.ts';
import type { Simulation } from '../engine/simulation.ts';
import { command, Count, required, serverCommand, type Command } from './command.ts';
import { etcdInUse } from './faults.ts';

/** The commands about etcd's data: backups, restores, space and certificates. */

const GIB = 1024 ** 3;
const YEAR_MS = 365 * 86_400_000;
const TIME_LEFT_MS = { 'last-year': YEAR_MS, due: 4 * YEAR_MS, ending: 60_000, expired: 0 };
const Age = z.enum(['last-year', 'due', 'ending', 'expired']).default('last-year');

function changeData(simulation: Simulation, change: (etcd: Etcd) => Partial<Etcd>): void {
  const etcd = etcdInUse(simulation);
  changeEtcd(simulation.state, etcd, change(etcd));
}

const sized = ({ members }: Etcd, sizeBytes: number, usedBytes: number): EtcdMember[] =>
  members.map((member) => ({ ...member, sizeBytes, usedBytes }));
const numbered = ({ serial }: State, name: string): ObjectMeta => ({ ...KEY, name: `${name}-${serial}` });
const loseStatus = (kind: Resource<EtcdBackup | EtcdRestore>): Command =>
  command([], ({ state }) => {
    required(all(state, kind)[0], `there is no ${kind.kind}`);
    for (const object of all(state, kind)) store(state, { ...object, status: undefined });
  });

export const DATA = {
  backup: command([], ({ state }) =>
    create(state, ETCD_BACKUPS, { metadata: numbered(state, 'manual'), spec: { clusterName: KEY.name } }),
  ),
  /** Restores from the newest backup, or from a running member. If there is none, the request names one all the same. */
  restore: command([z.enum(['backup', 'member']), z.literal('destroy-first').optional()], (simulation, source, how) => {
    const { state, memory } = simulation;
    const reported = state.etcds.find(({ id }) => id === reporterOf(state, memberRole(state))?.status?.clusterID);
    const etcd = required(reported, 'no object reports a cluster ID');
    const member = votersIn(etcd).find((voter) => isRunning(state, voter))?.id ?? 'ab';
    const backup = all(state, ETCD_BACKUPS).at(-1)?.metadata.name ?? 'none';
    create(state, ETCD_RESTORES, {
      metadata: numbered(state, 'restore'),
      spec: {
        clusterName: KEY.name,
        replacesClusterID: etcd.id,
        from: source === 'member' ? { member } : { backup },
        ...(how && { destroyFirst: true }),
      },
    });
    simulation.memory = { ...memory, restoreRequested: true };
  }),
  'cancel-restore': command([], ({ state }) =>
    remove(state, required(all(state, ETCD_RESTORES).at(-1), 'there is no EtcdRestore')),
  ),
  /** Schedules a backup every so many minutes, or `none`. */
  schedule: command([z.literal('none').or(Count)], ({ state }, minutes) => {
    const backup = { schedule: minutes === 'none' ? null : `*/${minutes} * * * *` };
    const holder = objectOf(state, 'etcd') ?? maintenanceIn(state);
    if (holder) patch(state, holder, KEY.name, { spec: { backup } });
    else patch(state, KINDS.cp, KEY.name, { spec: { stackedEtcd: { backup } } });
  }),
  storage: command([z.enum(['up', 'down', 'truncates'])], ({ state }, how) =>
    changeProvider(state, { storageDown: how === 'down', truncates: how === 'truncates' }),
  ),
  /** Damages the last backup, or the `first`. */
  'damage-backup': command([z.literal('first').optional()], ({ state }, first) => {
    const index = first ? 0 : -1;
    const stored = required(state.bucket?.at(index), 'no backup is stored');
    state.bucket = state.bucket?.with(index, { ...stored, damaged: true });
  }),
  /** Deletes the oldest EtcdBackup, and leaves its data in the storage. */
  'delete-backup': command([], ({ state }) =>
    remove(state, required(all(state, ETCD_BACKUPS)[0], 'there is no EtcdBackup')),
  ),
  'lose-backup-status': loseStatus(ETCD_BACKUPS),
  'lose-restore-status': loseStatus(ETCD_RESTORES),
  'lose-tasks': command([], ({ state }) => {
    required(state.tasks, 'no task is queued');
    state.tasks = undefined;
  }),
  /** A client writes through an API server. */
  write: command([], ({ state }) => {
    const etcds = servingEtcds(state);
    required(etcds[0], 'no API server answers');
    for (const etcd of etcds) changeEtcd(state, etcd, { revision: (etcd.revision ?? 1) + 1 });
  }),
  fragment: command([], (simulation) =>
    changeData(simulation, (etcd) => ({ members: sized(etcd, GIB, GIB / 10), liveBytes: GIB / 10 })),
  ),
  /** Fills the quota with old revisions, or with `live` data. */
  fill: command([z.literal('live').optional()], (simulation, live) =>
    changeData(simulation, (etcd) => ({
      members: sized(etcd, 2 * GIB, 2 * GIB),
      liveBytes: live ? 2 * GIB : GIB / 10,
      alarms: [{ type: 'NOSPACE', member: present(etcd.members[0], 'a member').id }],
    })),
  ),
  'delete-data': command([], (simulation) =>
    changeData(simulation, ({ revision = 1 }) => ({ liveBytes: GIB / 10, revision: revision + 1 })),
  ),
  corrupt: serverCommand([], (simulation, { member }) =>
    changeData(simulation, () => ({ alarms: [{ type: 'CORRUPT', member: required(member, 'it has no member').id }] })),
  ),
  /** Makes the machine nine years old, with as much time left on its certificates as `TIME_LEFT_MS` says. */
  'age-certificates': serverCommand([Age], ({ state }, server, age) => {
    const machine = machineOf(state, server);
    const creationTimestamp = new Date(state.now - 9 * YEAR_MS).toISOString();
    store(state, { ...machine, metadata: { ...machine.metadata, creationTimestamp } });
    const notAfter = state.now + TIME_LEFT_MS[age];
    const own = server.certificate === undefined ? undefined : readModelCertificate(server.certificate);
    const certificate = own && modelCertificate({ ...own, notBefore: state.now - 9 * YEAR_MS, notAfter });
    changeServer(state, server, { expiresAt: notAfter, certificate });
  }),
};
