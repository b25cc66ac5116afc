import { isMapping, Template, type Mapping } from '../../lib/manifests/values.ts';
import { dotted, withPrefix, type ObjectEditor, type Move } from './object-editor.ts';
import { dropDerivedFields } from './derived-fields.ts';
import { toSeconds } from './durations.ts';
import { isV1beta1 } from './kinds.ts';
import { requireKnownFormat } from './machines.ts';

/** Converts a KubeadmControlPlane's spec from v1beta1 to v1beta2, with the same result as Cluster API's own conversion. */

/** These are mappings in v1beta1, and lists in v1beta2. */
export const FLAG_LISTS = [
  'clusterConfiguration.apiServer.extraArgs',
  'clusterConfiguration.controllerManager.extraArgs',
  'clusterConfiguration.scheduler.extraArgs',
  'clusterConfiguration.etcd.local.extraArgs',
  'initConfiguration.nodeRegistration.kubeletExtraArgs',
  'joinConfiguration.nodeRegistration.kubeletExtraArgs',
].map((path) => `kubeadmConfigSpec.${path}`);

const STRATEGY = 'rollout.strategy';
const MAX_SURGE = `${STRATEGY}.rollingUpdate.maxSurge`;
const INIT = 'kubeadmConfigSpec.initConfiguration';
const JOIN = 'kubeadmConfigSpec.joinConfiguration';
const HEALTH_CHECK = 'timeouts.controlPlaneComponentHealthCheckSeconds';
const API_SERVER_TIMEOUT = 'kubeadmConfigSpec.clusterConfiguration.apiServer.timeoutForControlPlane';

const inSeconds = (from: string, to = `${from}Seconds`): Move => ({ from, to, convert: toSeconds });

const FIXED_MOVES: Move[] = [
  ...['infrastructureRef', 'readinessGates', 'taints'].map((name) => ({
    from: `machineTemplate.${name}`,
    to: `machineTemplate.spec.${name}`,
  })),
  ...['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map((name) =>
    inSeconds(`machineTemplate.${name}`, `machineTemplate.spec.deletion.${name}Seconds`),
  ),
  { from: 'machineNamingStrategy', to: 'machineNaming' },
  { from: 'rolloutBefore', to: 'rollout.before' },
  { from: 'rolloutAfter', to: 'rollout.after' },
  { from: 'rolloutStrategy', to: STRATEGY },
  { from: MAX_SURGE, to: MAX_SURGE, convert: (surge) => (surge === '0' || surge === '1' ? Number(surge) : surge) },
  { from: 'remediationStrategy', to: 'remediation' },
  inSeconds('remediation.retryPeriod'),
  inSeconds('remediation.minHealthyPeriod'),
  ...FLAG_LISTS.map((path) => ({ from: path, to: path, convert: toFlags })),
  inSeconds(API_SERVER_TIMEOUT, `${INIT}.${HEALTH_CHECK}`),
  inSeconds(`${JOIN}.discovery.timeout`, `${JOIN}.timeouts.tlsBootstrapSeconds`),
];

/** Each place to which a field goes, in a spec with one bootstrap token. */
export const placesOfFields = (): Move[] => [
  ...movesFor(1),
  { from: API_SERVER_TIMEOUT, to: `${JOIN}.${HEALTH_CHECK}` },
];

/** The moves for a spec that has this many bootstrap tokens. */
export function movesFor(tokens: number): Move[] {
  const ofTokens = Array.from({ length: tokens }, (_, index) => inSeconds(`${INIT}.bootstrapTokens.${index}.ttl`));
  return [...FIXED_MOVES, ...ofTokens];
}

export interface SpecContext {
  /** The object or the selector that gives the spec's API version. */
  source: unknown;
  cluster?: Mapping;
}

export function convertControlPlaneSpec(editor: ObjectEditor, spec: string, { source, cluster }: SpecContext): void {
  requireKnownFormat(editor, `${spec}.kubeadmConfigSpec.format`);
  for (const path of FLAG_LISTS.map((list) => dotted(`${spec}.${list}`))) {
    if (isV1beta1(source) && editor.get(path) instanceof Template)
      editor.note(path, 'is a placeholder for a mapping. It now has to give a list of name and value.', 'loss');
  }
  moveFields(editor, spec);
  dropDerivedFields(editor, spec, cluster);
}

/** A v1beta2 spec is left as it is, and so are fields that v1beta2 lacks. */
export function moveFields(editor: ObjectEditor, spec: string): void {
  const at = (path: string): unknown => editor.get(dotted(`${spec}.${path}`));
  const timeout = toSeconds(at(API_SERVER_TIMEOUT));
  const tokens = at(`${INIT}.bootstrapTokens`);
  for (const move of withPrefix(spec, movesFor(Array.isArray(tokens) ? tokens.length : 0))) editor.move(move);
  if (typeof timeout === 'number' && at(`${JOIN}.${HEALTH_CHECK}`) === undefined)
    editor.set(dotted(`${spec}.${JOIN}.${HEALTH_CHECK}`), timeout);
  editor.removeIfEmpty(dotted(`${spec}.${JOIN}.discovery`));
  completeStrategy(editor, spec);
}

export function completeStrategy(editor: ObjectEditor, spec: string): void {
  const strategy = editor.get(dotted(`${spec}.${STRATEGY}`));
  if (isMapping(strategy)) strategy['type'] ||= 'RollingUpdate';
}

/** Sorted, so that the list equals the one in the KubeadmConfigs of running machines. */
function toFlags(flags: unknown): unknown {
  if (!isMapping(flags)) return flags;
  return Object.keys(flags)
    .sort()
    .map((name) => toFlag(name, flags[name]));
}

export function toFlag(name: string, value: unknown): Mapping {
  return { name, value: typeof value === 'boolean' || Number.isInteger(value) ? JSON.stringify(value) : (value ?? '') };
}
