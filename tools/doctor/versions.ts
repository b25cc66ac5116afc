import { etcdSettingsOf, flagProblems } from '../../functions/admission/warnings/etcd-flags.ts';
import { controlPlaneWarnings } from '../../functions/admission/warnings/old-etcd.ts';
import { managedControlPlane } from '../../functions/model/world.ts';
import { etcdModeOf } from '../../lib/api/kubeadm-control-plane.ts';
import { etcdVersion } from '../../lib/api/versions.ts';
import { minimumExternalEtcd } from '../../lib/kubeadm/etcd-versions.ts';
import { failed, passed, unchecked, warning, type Outcome } from './finding.ts';
import type { Setup } from './setup.ts';

/** Admission warns of these only in the write that causes them. This reports them for as long as they last. */
export function checkVersions(setup: Setup): Outcome[] {
  return [...checkKubeadm(setup), ...checkFlags(setup), ...checkEtcdProgram(setup)];
}

function checkKubeadm({ live, controlPlane, etcdCluster }: Setup): Outcome[] {
  const mode = controlPlane && etcdModeOf(controlPlane);
  if (!controlPlane || (mode === 'managed' && !etcdCluster)) {
    const remedy = 'Run this again once the cluster has both its control plane and its etcd.';
    return [unchecked("Can't tell whether kubeadm accepts etcd's version.", remedy)];
  }
  const { version } = controlPlane.spec;
  const isInitialized = live.controlPlane?.status?.initialization?.controlPlaneInitialized === true;
  if (mode === 'unmanaged') {
    const minimum = minimumExternalEtcd(version);
    if (isInitialized || minimum === undefined) return [];
    const message = `Quorate does not run this etcd, and can't see its version. kubeadm ${version} refuses one older than ${minimum}.`;
    return [unchecked(message, 'Run `etcdctl endpoint status` against it.')];
  }
  const [problem] = controlPlaneWarnings(controlPlane, undefined, etcdCluster);
  const etcd = etcdCluster ? `etcd ${etcdCluster.spec.version}` : 'its stacked etcd';
  if (problem === undefined) return [passed(`Nothing is known to make kubeadm ${version} refuse ${etcd}.`)];
  if (mode === 'managed' && isInitialized)
    return [
      warning(problem, 'Upgrade etcd when you can. This cluster is initialized, and `kubeadm join` does not check.'),
    ];
  return [failed(problem, "Raise etcd's version before the machines are created.")];
}

function checkFlags({ live, pools, etcdCluster }: Setup): Outcome[] {
  const owner = etcdCluster ?? pools[0]?.owner;
  const problems = owner ? flagProblems(etcdSettingsOf(owner, managedControlPlane(live))) : [];
  return problems.map((problem) => failed(problem, 'Correct the flag, unless your own build of etcd has it.'));
}

/** A machine that booted with the same template and settings has shown that it finds etcd. */
function checkEtcdProgram({ live, etcdCluster }: Setup): Outcome[] {
  if (!etcdCluster || etcdCluster.spec.bootstrap?.install) return [];
  const version = etcdVersion(etcdCluster.spec.version);
  const [wanted, stored] = [etcdCluster, live.etcdCluster].map(
    (each) => each?.spec.machineTemplate.spec.infrastructureRef.name,
  );
  if (wanted === stored && live.etcdCluster?.status?.members?.some((member) => member.version === version)) return [];
  const remedy = 'Check that the image has it, or set `bootstrap.install` so that each machine downloads it.';
  return [unchecked(`Can't tell whether the image of the etcd machines has etcd ${version}.`, remedy)];
}
