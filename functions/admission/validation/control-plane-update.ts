import type { Machine } from '../../../lib/api/cluster-api.ts';
import { etcdMode, specEndpoints, type ControlPlane, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import type { ClusterConfiguration } from '../../../lib/api/kubeadm-config.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { CONFIGURATION, type ValidationError } from '../review/validation-error.ts';
import { stackedVersionErrors } from './stacked-etcd-version.ts';
import { asSpecified, onMachines, versionChangeFaults } from '../versions.ts';

/** What a stored ControlPlane can't be turned into. */
export function changeErrors(
  spec: ControlPlaneSpec,
  stored: ControlPlane,
  machines: Machine[] | undefined,
): ValidationError[] {
  const hasMachines = (machines?.length ?? stored.status?.replicas ?? 0) > 0;
  const running = machines ? onMachines(machines) : asSpecified(stored.spec.version);
  const kubernetes = versionChangeFaults(
    'Kubernetes',
    'spec.version',
    { from: stored.spec.version, to: spec.version },
    running,
  );
  return [
    ...movedEtcdErrors(spec, stored.spec, hasMachines),
    ...apiEndpointErrors(spec, stored.spec),
    ...kubernetes,
    // What a refused version of Kubernetes would bring is beside the point.
    ...stackedVersionErrors(
      kubernetes.length > 0 ? { ...spec, version: stored.spec.version } : spec,
      stored,
      hasMachines ? running : [],
    ),
  ];
}

function movedEtcdErrors(spec: ControlPlaneSpec, old: ControlPlaneSpec, hasMachines: boolean): ValidationError[] {
  const restacked = (etcdMode(spec) === 'stacked') !== (etcdMode(old) === 'stacked');
  if (!restacked && (!hasMachines || etcdOf(spec) === etcdOf(old) || changesKeeper(spec, old))) return [];
  const advice =
    `would move a control plane${restacked ? '' : ' that has machines'} from ${etcdOf(old)} to ${etcdOf(spec)}, ` +
    `and leave its data behind. ${restacked ? 'Undo the change, or create a new cluster.' : SAME_ETCD}`;
  const culprit =
    spec.etcdClusterRef || old.etcdClusterRef
      ? { field: 'spec.etcdClusterRef', value: spec.etcdClusterRef ?? null }
      : { field: `${CONFIGURATION}.etcd.external`, value: etcdMode(spec) === 'stacked' ? null : 'set' };
  return [{ ...culprit, advice, inCrd: restacked }];
}

const SAME_ETCD =
  'Undo the change. To hand the same etcd over, name an EtcdCluster that has adopted it, or keep the present endpoints when you remove the reference.';

/** The same etcd goes from someone else to Quorate, or back. Mutation keeps the endpoints only if it is the same. */
function changesKeeper(spec: ControlPlaneSpec, old: ControlPlaneSpec): boolean {
  const endpoints = specEndpoints(spec);
  return etcdMode(spec) !== etcdMode(old) && endpoints.length > 0 && sameEndpoints(endpoints, specEndpoints(old));
}

function etcdOf(spec: ControlPlaneSpec): string {
  if (spec.etcdClusterRef) return `the EtcdCluster ${spec.etcdClusterRef.name}`;
  return etcdMode(spec) === 'stacked' ? 'stacked etcd' : 'an etcd that Quorate does not manage';
}

function apiEndpointErrors(spec: ControlPlaneSpec, old: ControlPlaneSpec): ValidationError[] {
  const [before, after] = [old, spec].map((each) => configurationOf(each).controlPlaneEndpoint);
  if (before === after) return [];
  const advice =
    `can't replace ${before ?? "the Cluster's endpoint"}, which every node and kubeconfig holds. ` +
    'Undo the change, and add a further name to apiServer.certSANs instead.';
  return [{ field: `${CONFIGURATION}.controlPlaneEndpoint`, value: after ?? null, advice, inCrd: true }];
}

const configurationOf = (spec: ControlPlaneSpec): ClusterConfiguration =>
  spec.kubeadmConfigSpec?.clusterConfiguration ?? {};
