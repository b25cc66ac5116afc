import { describe, expect, test } from 'vitest';
import { validateControlPlane } from '../../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../../functions/admission/validation/etcd-cluster.ts';
import { describeNewerWorkers, problemWithVersions, undosFor } from '../../../functions/model/undo.ts';
import { withUndo } from '../../../functions/model/versions.ts';
import { workingSpecText } from '../../../functions/model/working-spec.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { emptyRecord } from '../../../lib/api/record.ts';

const machineTemplate = (name) => ({
  spec: { infrastructureRef: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name } },
});

function stacked(version, imageTag, template, annotations = {}, more = {}) {
  const kubeadmConfigSpec = { clusterConfiguration: { etcd: { local: { imageTag } } }, ...more };
  const spec = { version, replicas: 1, machineTemplate: machineTemplate(template), kubeadmConfigSpec };
  return { kind: 'ControlPlane', metadata: { name: 'demo', annotations }, spec };
}

const before = stacked('v1.33.4', '3.5.21-0', 'old', {}, { preKubeadmCommands: ['install 1.33'] });
const remembered = { [ANNOTATION.specBeforeUpgrade]: workingSpecText(before) };
const upgraded = stacked('v1.34.3', '3.6.5-0', 'new', remembered, { preKubeadmCommands: ['install 1.34'] });
const subject = (controlPlane = upgraded, cluster?) => ({ controlPlane, cluster, record: emptyRecord() });
const backup = (status = {}, annotations = { [ANNOTATION.beforeUpgrade]: 'any' }) => ({
  metadata: { name: 'first', annotations },
  status: { kubernetesVersion: 'v1.33.4', etcdVersion: '3.5.21', ...status },
});

describe('which versions a restore runs', () => {
  test.each([
    ['a backup from before an upgrade', {}, backup(), true],
    ['that, with the current versions', { versions: 'Current' }, backup(), false],
    ['another backup', {}, backup({}, {}), false],
    ["that, with the backup's versions", { versions: 'Backup' }, backup({}, {}), true],
    ['a backup of format 1', {}, backup({ kubernetesVersion: undefined }), false],
    ['a backup of the present versions', {}, backup({ kubernetesVersion: 'v1.34.3', etcdVersion: '3.6.5' }), false],
  ])('%s', (_, request, source, goesBack) => {
    expect(undosFor(subject(), request, source) !== undefined).toBe(goesBack);
  });

  test('the settings go back too, unless a person changes the spec meanwhile', () => {
    const undo = undosFor(subject(), {}, backup()).controlPlane;
    expect(withUndo(upgraded, undo).spec).toEqual(before.spec);
    const edited = stacked('v1.34.3', '3.6.5-0', 'third', remembered, { preKubeadmCommands: ['fixed'] });
    const expected = stacked('v1.33.4', '3.5.21-0', 'third', {}, { preKubeadmCommands: ['fixed'] });
    expect(withUndo(edited, undo).spec).toEqual(expected.spec);
  });

  test("without the earlier settings, etcd's tag keeps its form", () => {
    const request = { templates: { controlPlane: 'named' } };
    const { to } = undosFor(subject(stacked('v1.34.3', 'v3.6.5-fips', 'new')), request, backup()).controlPlane;
    expect(to).toEqual({ version: 'v1.33.4', etcdImageTag: 'v3.5.21-fips', template: 'named' });
  });

  const topology = (version) => ({ spec: { topology: { version } } });
  test.each([
    [subject(), {}, backup(), /^none$/],
    [subject(upgraded, topology('v1.33.4')), {}, backup(), /^none$/],
    [subject(upgraded, topology('v1.34.3')), {}, backup(), /First set that to v1\.33\.4/],
    [subject(stacked('v1.34.3', '3.6.5-0', 'new')), {}, backup(), /which machine template ran v1\.33\.4/],
    [subject(), { versions: 'Backup' }, backup({ kubernetesVersion: undefined }), /does not say which version/],
    [subject(), { versions: 'Current' }, backup({ kubernetesVersion: 'v1.32.9' }), /more than one minor version/],
    [subject(), {}, backup({ kubernetesVersion: 'v1.36.0', etcdVersion: '3.6.5' }), /more than one minor version/],
  ])('refusal %#', (given, request, source, message) => {
    expect(problemWithVersions(given, request, source) ?? 'none').toMatch(message);
  });

  test('only worker nodes of a newer minor version are named', () => {
    const workers = { old: 'v1.33.1', patched: 'v1.33.9', new: 'v1.34.3', unknown: undefined };
    expect(describeNewerWorkers(workers, 'v1.33.4')).toMatch(/support: new \(v1\.34\.3\)\. Replace/);
    expect(describeNewerWorkers(workers, 'v1.34.0')).toBeUndefined();
  });
});

describe('admission lets a version go back only once the restore runs it', () => {
  const refusals = (errors) => errors.filter(({ advice }) => advice.startsWith('goes back')).length;

  test.each([
    ['building', 1],
    ['abandoned', 1],
    ['switching', 0],
  ])('an EtcdCluster whose status shows the new members while the restore is %s', (phase, expected) => {
    const [from, to] = ['3.6.5', '3.5.21'].map((version) => ({ version, template: 'a' }));
    const replaces = { clusterId: 'a', endpoints: [] };
    const restore = {
      name: 'r',
      number: 1,
      phase,
      stopsFirst: false,
      replaces,
      undo: { etcd: { from, to, revision: '' } },
    };
    const etcd = (version) => ({
      kind: 'EtcdCluster',
      metadata: { name: 'demo', annotations: { [ANNOTATION.restore]: JSON.stringify(restore) } },
      spec: { clusterName: 'demo', replicas: 1, version, machineTemplate: machineTemplate('a') },
      status: { members: [{ id: 'b', version: to.version }] },
    });
    expect(refusals(validateEtcdCluster(etcd(to.version), etcd(from.version)))).toBe(expected);
  });

  test('a ControlPlane whose API servers are all gone', () => {
    const stored = stacked('v1.34.3', '3.5.21-0', 'new');
    stored.metadata.annotations[ANNOTATION.workingSpec] = workingSpecText({ ...stored });
    const restored = { metadata: { name: 'demo-cp-9' }, spec: { version: 'v1.33.4' }, status: { nodeRef: {} } };
    expect(refusals(validateControlPlane(before, stored, []))).toBe(1);
    expect(refusals(validateControlPlane(before, stored, [restored]))).toBe(0);
  });
});
