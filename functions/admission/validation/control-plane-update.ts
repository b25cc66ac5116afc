import type { Machine } from '../../../lib/api/cluster-api.ts';
import { etcdMode, specEndpoints, type ControlPlane, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation } from '../../../lib/kube/objects.ts';
import { hasForwarder } from '../../model/forwarders.ts';
import { withStoredSettings } from '../../model/working-spec.ts';
import { CONFIGURATION } from './common.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { stackedVersionErrors } from './stacked-etcd-version.ts';
import { fromStoredSpec, machineVersions, versionChangeErrors, type Running } from './versions.ts';

/** The rules that compare a ControlPlane with the stored one. */
export function updateErrors(
  spec: ControlPlaneSpec,
  stored: ControlPlane,
  machines: Machine[] | undefined,
): ValidationError[] {
  const hasMachines = (machines?.length ?? stored.status?.replicas ?? 0) > 0;
  const running = machines ? runningVersions(stored, machines) : fromStoredSpec(stored.spec.version);
  const kubernetes = versionChangeErrors(
    'Kubernetes',
    'spec.version',
    { from: stored.spec.version, to: spec.version },
    running,
  );
  return [
    ...movedEtcdErrors(spec, stored.spec, hasMachines),
    ...kubernetes,
    // If the new Kubernetes version is refused, do not also report the etcd version that it would bring.
    ...stackedVersionErrors(
      kubernetes.length > 0 ? { ...spec, version: stored.spec.version } : spec,
      stored,
      hasMachines ? running : [],
    ),
  ];
}

/** With no API server left, as during a restore, the data is still that of the last version that worked. */
function runningVersions(stored: ControlPlane, machines: Machine[]): Running[] {
  const booted = machineVersions(machines);
  if (booted.length > 0 || !hasAnnotation(stored, ANNOTATION.workingSpec)) return booted;
  const { version } = (withStoredSettings(stored, ANNOTATION.workingSpec) ?? stored).spec;
  return [{ version, source: 'the last machines that worked ran' }];
}

function movedEtcdErrors(spec: ControlPlaneSpec, old: ControlPlaneSpec, hasMachines: boolean): ValidationError[] {
  const [isStacked, wasStacked] = [spec, old].map((each) => etcdMode(each) === 'stacked');
  const changesTopology = isStacked !== wasStacked;
  if (old.etcdClusterRef && !spec.etcdClusterRef && hasForwarder({ etcdEndpoints: specEndpoints(spec) })) {
    const advice =
      "can't be removed while the endpoints are the stable ones, which only Quorate keeps working. First set the EtcdCluster's spec.endpointMode to Direct.";
    return [{ field: 'spec.etcdClusterRef', value: null, advice }];
  }
  if (!changesTopology && (!hasMachines || describeEtcd(spec) === describeEtcd(old) || handsOverSameEtcd(spec, old)))
    return [];
  const advice =
    `would move a control plane${changesTopology ? '' : ' that has machines'} from ${describeEtcd(old)} to ${describeEtcd(spec)}, ` +
    `and leave its data behind. ${changesTopology ? 'Undo the change, or create a new cluster.' : HANDOVER_ADVICE}`;
  const location =
    spec.etcdClusterRef || old.etcdClusterRef
      ? { field: 'spec.etcdClusterRef', value: spec.etcdClusterRef ?? null }
      : { field: `${CONFIGURATION}.etcd.external`, value: isStacked ? null : 'set' };
  return [{ ...location, advice, inCrd: changesTopology }];
}

const HANDOVER_ADVICE =
  'Undo the change. To keep the same etcd, refer to an EtcdCluster that has adopted it, or keep the present endpoints when you remove spec.etcdClusterRef.';

/**
 * Whether the same etcd changes from unmanaged to managed, or back. Mutation keeps the stored endpoints only when the
 * EtcdCluster has those members, so equal endpoints mean the same etcd.
 */
function handsOverSameEtcd(spec: ControlPlaneSpec, old: ControlPlaneSpec): boolean {
  const endpoints = specEndpoints(spec);
  return etcdMode(spec) !== etcdMode(old) && endpoints.length > 0 && sameEndpoints(endpoints, specEndpoints(old));
}

function describeEtcd(spec: ControlPlaneSpec): string {
  if (spec.etcdClusterRef) return `the EtcdCluster ${spec.etcdClusterRef.name}`;
  return etcdMode(spec) === 'stacked' ? 'stacked etcd' : 'an etcd that Quorate does not manage';
}
