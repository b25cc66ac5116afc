import { isMapping, type Mapping } from '../../lib/manifests/values.ts';
import { dotted, withPrefix, type ObjectEditor, type Move } from './object-editor.ts';
import { toSeconds } from './durations.ts';

/** Converts a KubeadmConfig's spec from v1beta1 to v1beta2, with the same result as Cluster API's own conversion. */

const FLAG_LISTS = [
  'clusterConfiguration.apiServer.extraArgs',
  'clusterConfiguration.controllerManager.extraArgs',
  'clusterConfiguration.scheduler.extraArgs',
  'clusterConfiguration.etcd.local.extraArgs',
  'initConfiguration.nodeRegistration.kubeletExtraArgs',
  'joinConfiguration.nodeRegistration.kubeletExtraArgs',
];

const HEALTH_CHECK = 'timeouts.controlPlaneComponentHealthCheckSeconds';
const API_SERVER_TIMEOUT = 'clusterConfiguration.apiServer.timeoutForControlPlane';

const MOVES: Move[] = [
  ...FLAG_LISTS.map((path) => ({ from: path, to: path, convert: toFlags })),
  { from: API_SERVER_TIMEOUT, to: `initConfiguration.${HEALTH_CHECK}`, convert: toSeconds },
  {
    from: 'joinConfiguration.discovery.timeout',
    to: 'joinConfiguration.timeouts.tlsBootstrapSeconds',
    convert: toSeconds,
  },
];

/** Converts the spec at `path`. A v1beta2 spec is left as it is, and so are fields that v1beta2 lacks. */
export function convertKubeadmSpec(editor: ObjectEditor, path: string): void {
  const timeout = toSeconds(editor.get(dotted(`${path}.${API_SERVER_TIMEOUT}`)));
  for (const move of withPrefix(path, MOVES)) editor.move(move);
  const ofJoin = dotted(`${path}.joinConfiguration.${HEALTH_CHECK}`);
  if (typeof timeout === 'number' && editor.get(ofJoin) === undefined) editor.set(ofJoin, timeout);
}

/** Sorted, so that the list equals the one in the KubeadmConfigs of running machines. */
function toFlags(flags: unknown): unknown {
  if (!isMapping(flags)) return flags;
  return Object.keys(flags)
    .sort()
    .map((name): Mapping => {
      const value = flags[name] ?? '';
      return { name, value: typeof value === 'boolean' || Number.isInteger(value) ? JSON.stringify(value) : value };
    });
}
