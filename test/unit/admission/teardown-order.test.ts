import { expect, test } from 'vitest';
import { keepTeardownOrder, parseCascadingDeletion } from '../../../functions/admission/deletion/teardown-order.ts';
import { FINALIZER, LABEL, MANAGER } from '../../../lib/api/names.ts';
import { blind, seeing } from '../../support/objects/admission.ts';

const LABELS = {
  worker: {},
  server: { [LABEL.controlPlane]: '', [LABEL.controlPlaneName]: 'demo' },
  member: { [LABEL.etcdCluster]: 'demo' },
  'demo-ca': { [LABEL.managedBy]: MANAGER },
  'demo-etcd-1-bootstrap': { [LABEL.managedBy]: MANAGER },
};
const object = (name) => ({
  kind: name.startsWith('demo-') ? 'Secret' : 'Machine',
  metadata: { name, labels: { [LABEL.clusterName]: 'demo', ...LABELS[name] } },
});
const requestFor = (name) =>
  parseCascadingDeletion({ request: { uid: '1', kind: object(name), namespace: 'default', oldObject: object(name) } });

test.for([
  ['Cluster', 'ControlPlane', 'worker server member', 'server member demo-ca'],
  ['Namespace', 'ControlPlane', 'worker server member', 'server member demo-ca'],
  ['Cluster', 'ControlPlane', 'server member', 'member'],
  ['Cluster', 'ControlPlane', 'member', ''],
  ['Cluster', 'KubeadmControlPlane', 'worker server member', 'member demo-ca'],
  ['Cluster', 'KubeadmControlPlane', 'server member', ''],
  ['nothing', 'ControlPlane', 'worker server member', ''],
])(
  'while the %s is deleted, with a %s and the Machines "%s", these wait: "%s"',
  async ([going, plane, left, waiting]) => {
    const metadata = (kind, name) => ({ name, deletionTimestamp: kind === going ? '2025-01-01T00:00:00Z' : undefined });
    const lookup = seeing(
      { kind: 'Namespace', metadata: metadata('Namespace', 'default') },
      { kind: 'Cluster', metadata: metadata('Cluster', 'demo') },
      { kind: plane, metadata: { name: 'demo', finalizers: plane === 'ControlPlane' ? [FINALIZER] : [] }, spec: {} },
      ...left.split(' ').map(object),
    );
    const refused = [];
    for (const name of Object.keys(LABELS))
      if (!(await keepTeardownOrder(requestFor(name), lookup)).allowed) refused.push(name);
    expect(refused.join(' ')).toBe(waiting);
  },
);

test('a deletion goes through when nothing can be read', async () => {
  expect(await keepTeardownOrder(requestFor('member'), blind())).toEqual({ allowed: true });
});

test("a Secret's content is dropped when the review is read", () => {
  const oldObject = { ...object('demo-ca'), data: { 'tls.key': 'c2VjcmV0' } };
  const request = parseCascadingDeletion({ request: { ...requestFor('demo-ca'), oldObject } });
  expect(JSON.stringify(request)).not.toContain('c2VjcmV0');
});
