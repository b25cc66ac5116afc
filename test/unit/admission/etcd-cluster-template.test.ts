import { expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { mutateControlPlane } from '../../../functions/admission/mutation/control-plane.ts';
import { wantedMetadata } from '../../../functions/model/machine-metadata.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { NOW, request, seeing } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster, machineTemplate } from '../../support/objects/api-objects.ts';

const withTemplate = (spec, own = {}) =>
  mutateControlPlane(controlPlane({ etcdClusterTemplate: { spec: { version: '3.5.20', ...spec } }, ...own }));
const running = etcdCluster({ version: '3.5.20' }, {}, { members: [{ id: '1', machine: 'm', version: '3.5.20' }] });

test("the EtcdCluster takes the ControlPlane's name, unless it is given one", () => {
  expect(withTemplate({}).spec.etcdClusterRef).toEqual({ name: 'demo' });
  expect(withTemplate({}, { etcdClusterRef: { name: 'other' } }).spec.etcdClusterRef).toEqual({ name: 'other' });
});

test.each([
  [{ version: '3.5.26' }, undefined],
  [{ version: '3.6.5' }, /^spec.etcdClusterTemplate.spec.version: "3.6.5" needs every member at 3.5.\d+ or later/],
  [{ replicas: 2 }, /^spec.etcdClusterTemplate.spec.replicas: 2 must be odd/],
  [{ extraArgs: [{ name: 'name', value: 'x' }] }, /^spec.etcdClusterTemplate.spec.extraArgs: "name"/],
])('a template changed to %j is validated as the running EtcdCluster would be', async (change, message) => {
  const { status } = await validate(request(withTemplate(change), withTemplate({})), seeing(running), NOW);
  expect(status?.message).toEqual(message && expect.stringMatching(message));
});

test("a template may have the label that a ClusterClass adds, but can't move Machines to another Cluster", async () => {
  const labels = { [LABEL.clusterName]: 'other', tier: 'gold' };
  const written = withTemplate({}, { machineTemplate: { ...machineTemplate, metadata: { labels } } });
  expect(await validate(request(written), seeing(), NOW)).toEqual({ allowed: true });
  expect(wantedMetadata(written).labels).toEqual({
    tier: 'gold',
    [LABEL.controlPlane]: '',
    [LABEL.controlPlaneName]: 'demo',
  });
});
