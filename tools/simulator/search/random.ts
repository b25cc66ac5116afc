import * as fc from 'fast-check';
import { SECRET_PURPOSES } from '../../../lib/api/names.ts';
import { CACHED_KINDS } from '../commands/caches.ts';
import { MESSAGE_NAMES } from '../commands/certificates.ts';
import { play, type History, type Result } from '../commands/history.ts';
import { transcriptOf, WORKER_FAULTS } from '../engine/simulation.ts';
import { TEMPLATE_FLAWS, VERSIONS } from '../cluster/manifests.ts';

/** Seeded random histories, which fast-check shrinks when one fails. */

type Words = fc.Arbitrary<string>;
type Weighted<T> = [weight: number, value: T][];

const oneOf = (...items: readonly (string | number)[]): Words => fc.constantFrom(...items.map(String));
const weighted = <T>(...pairs: Weighted<fc.Arbitrary<T>>): fc.Arbitrary<T> =>
  fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const words = (...parts: (string | fc.Arbitrary<string | number>)[]): Words =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(' '));

const SHAPES: Weighted<string> = [
  [3, 'etcd=1 cp=1'],
  [2, 'etcd=1 cp=1 early-addresses'],
  [1, 'etcd=1 cp=2 no-surge'],
  [3, 'etcd=3 cp=1'],
  [1, 'etcd=3 cp=2 early-addresses surge'],
  [1, 'etcd=3 cp=1 reused-addresses'],
  [1, 'etcd=3 cp=2 soak'],
  [2, 'etcd=3 cp=3 zones'],
  [1, 'etcd=5 cp=2 surge'],
  [1, 'etcd=1 cp=2 embedded'],
  [2, 'etcd=1 cp=1 kubeadm'],
  [1, 'etcd=3 cp=2 kubeadm'],
  [1, 'etcd=1 cp=2 kubeadm backups encrypted'],
  [1, 'etcd=3 cp=1 kubeadm backups reused-addresses'],
  [1, 'etcd=1 cp=1 backups'],
  [1, 'etcd=1 cp=1 backups encrypted'],
  [1, 'etcd=3 cp=1 backups reused-addresses'],
  [1, 'etcd=3 cp=2 backups'],
  [2, 'cp=3 backups'],
  [1, 'cp=1 backups encrypted early-addresses'],
  [1, 'cp=3 backups direct reused-addresses'],
  [2, 'cp=1'],
  [2, 'cp=1 early-addresses'],
  [1, 'cp=1 direct early-nodes'],
  [3, 'cp=3'],
  [2, 'cp=3 early-addresses'],
  [2, 'cp=3 no-surge zones'],
  [2, 'cp=3 direct early-nodes'],
  [1, 'cp=3 reused-addresses'],
  [1, 'cp=5 surge'],
  [2, 'cp=3 kubeadm backups'],
  [1, 'cp=1 kubeadm direct'],
];

/** For an EtcdCluster: its endpoint mode, and a change of that or of the network which follows the opening. */
const MODES: Weighted<{ word: string; change: string[] }> = [
  [5, { word: '', change: [] }],
  [4, { word: ' stable', change: [] }],
  [2, { word: ' stable private', change: [] }],
  [1, { word: ' stable private-refusing', change: [] }],
  [1, { word: ' stable', change: ['route lost'] }],
  [1, { word: ' stable', change: ['route refused', 'run 1'] }],
  [1, { word: '', change: ['set etcd endpoint-mode Stable'] }],
  [1, { word: ' stable', change: ['set etcd endpoint-mode Direct'] }],
];

const UPGRADE = [`set etcd version ${VERSIONS.etcd[1]}`, `set cp version ${VERSIONS.cp[1]}`];
/** `undefined` stands for a cluster that is being created. */
const OPENINGS: Weighted<string[] | undefined> = [
  [2, []],
  [5, UPGRADE],
  [1, UPGRADE.toReversed()],
  [1, ['set etcd replicas 1', 'set cp replicas 1']],
  [1, ['set etcd replicas 3', 'set cp replicas 3']],
  [1, ['stop-keeping-quorum leader']],
  [1, ['fragment']],
  [1, ['long-certificates', 'stop-client-timer cp:1', 'workers-down 48000000', 'run 6']],
  [1, ['from-release etcd:0', 'age-certificates etcd:0', 'age-certificates etcd:1', 'run 3']],
  [
    1,
    [
      'set etcd rollout-paused true',
      'set cp rollout-paused true',
      ...UPGRADE,
      'age-certificates etcd:0',
      'age-certificates cp:0',
      'run 12',
    ],
  ],
  [2, undefined],
];

const RECOVERY = ['backup', 'run 6', 'recover'];

/** These take the place of the opening, for an EtcdCluster with backups. */
const RESTORES: Weighted<string[] | undefined> = [
  [1, undefined],
  [1, ['backup', 'run 6', 'write', 'restore backup']],
  [1, ['write', 'restore member']],
  [1, ['backup', 'run 6', 'stop etcd:0 etcd', 'stop etcd:1 etcd', 'restore backup']],
  [1, ['set etcd version 3.6.5', 'set cp version v1.34.3', 'wait 200', 'restore-oldest']],
  [1, RECOVERY],
  [1, ['log-changes', 'run 6', 'write', 'log-changes', 'undo-write']],
  [1, ['backup', 'run 6', 'set etcd template b', 'set cp template no-image', 'run 30', 'restore backup', 'run 4']],
];

/** The same for stacked etcd. */
const STACKED_RESTORES: Weighted<string[] | undefined> = [
  [1, undefined],
  [2, ['backup', 'run 6', 'write', 'restore backup']],
  [1, ['write', 'stop cp:1', 'stop cp:2', 'wait 40', 'restore member']],
  [1, RECOVERY],
  [1, ['log-changes', 'run 6', 'write', 'log-changes', 'undo-write']],
  [1, ['backup', 'run 6', 'set cp template no-image', 'run 30', 'restore backup', 'run 4']],
];

/** A rotation is three rollouts, so few histories have one. It follows the opening, and may be changed by the last commands. */
const ROTATIONS: Weighted<{ start: string[]; end: string[] }> = [
  [200, { start: [], end: [] }],
  [1, { start: ['rotate etcd'], end: [] }],
  [1, { start: ['rotate etcd supplied'], end: ['rotate proxy'] }],
  [1, { start: ['rotate etcd'], end: ['take-back etcd'] }],
  [1, { start: ['rotate etcd'], end: ['take-back etcd', 'run 15', 'rotate etcd'] }],
  [1, { start: ['add-workload', 'rotate ca', 'rotate sa'], end: ['recreate pod', 'recreate node'] }],
  [1, { start: ['add-workload', 'rotate ca', 'rotate sa'], end: ['recreate node', 'take-back ca', 'take-back sa'] }],
];

/** A window or a policy that comes before the faults, and a change to it that follows the first. */
const LIMITS: Weighted<{ start: string[]; change: string[] }> = [
  [24, { start: [], change: [] }],
  [1, { start: ['window cp 600 60', 'window etcd 600 60'], change: [] }],
  [1, { start: ['window cp 600 60'], change: ['window etcd 0 1'] }],
  [1, { start: ['window etcd 600 60'], change: ['go-now'] }],
  [1, { start: ['policy a 1', 'order-policy a'], change: ['policy b 0'] }],
  [
    1,
    { start: ['policy a 1', 'policy b 1', 'order-policy b', 'run 3'], change: ['lose-places b', 'window cp 600 60'] },
  ],
  [1, { start: ['policy a 0'], change: ['policy a 1', 'run 5', 'unselect a'] }],
];

const role = oneOf('etcd', 'cp');
const target = weighted(
  [1, fc.constant('leader')],
  [4, fc.tuple(role, fc.integer({ min: -2, max: 4 })).map((parts) => parts.join(':'))],
);
const member = fc.integer({ min: -2, max: 2 }).map((index) => `etcd:${index}`);
const outage = oneOf('power', 'power', 'etcd', 'api', 'client-port', 'quorate', 'peers');
const pausable = oneOf('etcd', 'cp', 'cluster');
const EFFECTS = [
  'etcd-',
  'etcd-remove',
  'create-Machine',
  'delete-Machine',
  'patch-Machine',
  'patch-',
  'create-',
  'replace-Secret',
];

const workerFault = (kind: Words): Words =>
  weighted(
    [3, words(kind, 'write', fc.integer({ min: 1, max: 8 }))],
    [3, words(kind, oneOf(...EFFECTS))],
    [1, words(kind, 'request', fc.integer({ min: 1, max: 45 }))],
  );

const edit = weighted(
  [3, words('set etcd version', oneOf(...VERSIONS.etcd))],
  [3, words('set cp version', oneOf(...VERSIONS.cp))],
  [2, words('set etcd replicas', oneOf(1, 3, 1, 3, 5))],
  [2, words('set cp replicas', oneOf(1, 3, 2, 1, 3, 5))],
  [2, words('set', role, 'template', oneOf(...Object.keys(TEMPLATE_FLAWS)))],
  [1, words('set etcd endpoint-mode', oneOf('Direct', 'Stable'))],
  [1, words('set', role, 'rollout-now')],
  [1, words('set', role, 'rollout-paused', oneOf('true', 'true', 'false'))],
);

const staleCache = words(
  oneOf('stale-caches', 'one-stale-cache'),
  weighted(
    [1, fc.subarray([...CACHED_KINDS], { minLength: 1 }).map((kinds) => kinds.join(' '))],
    [1, oneOf(...CACHED_KINDS)],
    // Some steps don't depend on these, and so really run on old answers.
    [2, fc.constant('Secret ModelMachineTemplate EtcdBackup EtcdRestore EtcdMaintenance RolloutPolicy workload')],
  ),
);

const disturbance = weighted(
  [4, weighted([3, staleCache], [1, fc.constant('fresh-caches')])],
  [8, edit],
  [8, workerFault(oneOf(...WORKER_FAULTS.filter((kind) => !kind.startsWith('stall'))))],
  [6, workerFault(oneOf('stall-before', 'stall-before', 'stall-after'))],
  [2, fc.constant('resume-worker')],
  [5, words('stop-keeping-quorum', target, outage)],
  [1, words('stop', target, outage)],
  [2, words('restart', target)],
  [1, words('balancer', oneOf('down', 'down', 'up'))],
  [1, oneOf('port-forwards down', 'port-forwards down', 'route back')],
  [2, words('break-next-machine', oneOf('fails', 'hangs', 'never-starts', 'stalls'))],
  [2, words('elect', target)],
  [2, words('pause', pausable)],
  [1, words('resume', pausable)],
  [2, words(oneOf('workers-down', 'delay-cluster-api'), oneOf(2, 10, 60, 200, 4000))],
  [2, words('lose-status', role)],
  [1, weighted([2, oneOf('lose-record', 'lose-addresses')], [3, words('lose-secret', oneOf(...SECRET_PURPOSES))])],
  [
    3,
    words(
      oneOf(
        'delete',
        'mark-for-remediation',
        'mark-for-deletion',
        'remove-retiring-label',
        'hook',
        'pause-machine',
        'change-address',
      ),
      target,
    ),
  ],
  [1, words(oneOf('annotate', 'unannotate'), oneOf('etcd upgrading', 'etcd upgrade-complete', 'cp manual'))],
  [1, oneOf('delete-cluster', 'delete-cluster', 'delete-cluster', 'neighbour demo-managed')],
  [2, oneOf('backup', 'restore backup', 'restore member', 'cancel-restore', 'storage down', 'lose-tasks', 'write')],
  [1, fc.constant('delete-maintenance')],
  [1, oneOf('log-changes', 'compact', 'lose-segment', 'lose-progress')],
  [2, weighted([2, oneOf('fragment', 'fill')], [1, words('age-certificates', target)])],
  [2, weighted([4, words('leave-message', member, oneOf(...MESSAGE_NAMES))], [1, words('stop-timer', member)])],
  [3, weighted([3, words('stop-forwarder', oneOf('cp:0', 'cp:1', 'cp:-1'))], [1, fc.constant('lose-member-list')])],
);

const choice = <T>(table: Weighted<T>): fc.Arbitrary<T> =>
  weighted(...table.map(([weight, value]): [number, fc.Arbitrary<T>] => [weight, fc.constant(value)]));

export const histories: fc.Arbitrary<History> = fc
  .record({
    shape: choice(SHAPES),
    mode: choice(MODES),
    opening: choice(OPENINGS),
    restores: choice(RESTORES),
    stackedRestores: choice(STACKED_RESTORES),
    rotation: choice(ROTATIONS),
    cache: weighted<string[]>([3, fc.constant([])], [1, fc.tuple(staleCache)]),
    progress: fc.nat(99),
    timingSeed: fc.nat(2 ** 30),
    turns: fc.array(fc.tuple(disturbance, fc.nat(12)), { minLength: 1, maxLength: 6, size: 'max' }),
    limit: choice(LIMITS),
  })
  .map(({ restores, stackedRestores, shape, opening, ...rest }) => ({
    ...rest,
    shape,
    opening: (shape.includes('backups') && (shape.startsWith('etcd') ? restores : stackedRestores)) || opening,
  }))
  // Of a KubeadmControlPlane with stacked etcd, what matters is how its work and a defragmentation interleave.
  .map((history) =>
    /^cp=.*kubeadm/.test(history.shape)
      ? { ...history, opening: ['fragment', ...(history.opening === UPGRADE ? [] : (history.opening ?? UPGRADE))] }
      : history,
  )
  .map(({ shape, mode, opening, rotation, cache, limit, turns, ...rest }) => ({
    ...rest,
    given: `${opening ? '' : 'new '}${shape}${shape.startsWith('etcd') ? mode.word : ''}`,
    opening: [...(opening ?? []), ...(shape.startsWith('etcd') ? mode.change : []), ...rotation.start],
    commands: [
      ...cache,
      ...limit.start,
      ...turns.flatMap(([line, reconciles], index) => [
        line,
        ...(index === 0 ? limit.change : []),
        ...(reconciles > 0 ? [`run ${reconciles}`] : []),
      ]),
      ...rotation.end,
    ],
  }));

export interface Tally {
  histories: number;
  reconciles: number;
  faults: number;
  /** By ending, and by each known limit that was met. */
  counts: Record<string, number>;
}

function describeFailure({ simulation, script }: Result): string {
  return `${script.join('\n')}\n\n${transcriptOf(simulation)}`;
}

/**
 * Stops at the first violation, and returns the smallest history that shows it. It plays only histories whose cluster,
 * opening or commands match `wanted`.
 */
export async function explore(seed: number, count: number, wanted?: RegExp): Promise<Tally & { failure?: string }> {
  const tally: Tally = { histories: 0, reconciles: 0, faults: 0, counts: {} };
  let smallest: Result | undefined;
  const isWanted = ({ given, opening, commands }: History): boolean =>
    wanted?.test([given, ...opening, ...commands].join('; ')) ?? true;
  if (wanted && !(await fc.sample(histories, { seed, numRuns: 1000 })).some(isWanted))
    throw new Error(`too few histories match ${wanted}`);
  const property = fc.property(histories.filter(isWanted), async (history) => {
    const result = await play(history);
    const { violation } = result.simulation;
    if (!smallest) add(tally, result);
    // While shrinking, a violation of another check is another bug.
    if (!violation || (smallest && smallest.simulation.violation?.check !== violation.check)) return true;
    smallest = result;
    return false;
  });
  try {
    await fc.assert(property, { seed, numRuns: count, plugins: [fc.unbiased()] });
    return tally;
  } catch (error) {
    if (!smallest) throw error;
    const failure = `Seed ${seed} fails at history ${tally.histories}. Shrunk, it is:\n\n${describeFailure(smallest)}`;
    return { ...tally, failure };
  }
}

function add(tally: Tally, { simulation, ending, reconciles }: Result): void {
  tally.histories++;
  tally.reconciles += reconciles;
  tally.faults += simulation.faults;
  for (const name of new Set([ending, ...simulation.limits])) tally.counts[name] = (tally.counts[name] ?? 0) + 1;
}
