import { describe, expect, test } from 'vitest';
import { describeFault } from '../../functions/admit/faults.ts';
import { parseReview } from '../../functions/admit/review.ts';
import { validateControlPlane } from '../../functions/admit/validate-control-plane.ts';
import { validateEtcdCluster } from '../../functions/admit/validate-etcd-cluster.ts';
import { GROUP, LABEL } from '../../lib/api/names.ts';
import { ETCD_OWNED_FLAGS } from '../../lib/cloud-config/etcd-flags.ts';
import { controlPlane, etcdCluster, external, machineTemplate, managed } from '../support/api-objects.ts';

const faults = (written, stored?) =>
  (written.kind === 'ControlPlane' ? validateControlPlane : validateEtcdCluster)(written, stored).map(describeFault);
const URLS = ['https://10.0.0.1:2379'];
const noSurge = { rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } } } };
const flags = (...names) => ({ extraArgs: names.map((name) => ({ name, value: 'x' })) });
const template = (metadata) => ({ machineTemplate: { ...machineTemplate, metadata } });

const REFUSED = [
  [controlPlane({}, { name: 'a'.repeat(64) }), /^metadata.name: "a+" has 64 characters.*at most 63/],
  [etcdCluster({}, { name: 'a'.repeat(64) }), /^metadata.name/],
  [controlPlane({ replicas: 4 }), /^spec.replicas: 4 must be odd.*Use 3 or 5/],
  [controlPlane(noSurge), /maxSurge: 0 .*at least 3 replicas/],
  [controlPlane(external()), /external.endpoints: \[\] is empty.*etcdClusterRef/],
  [controlPlane(external([...URLS, '10.0.0.2:2379'])), /endpoints: "10.0.0.2:2379" is not a client URL/],
  [controlPlane(external(['https://root:hunter2@a:2379'])), /"https:\/\/\[redacted\]@a:2379" is not/],
  [controlPlane(template({ labels: { [LABEL.clusterName]: 'x' } })), /labels: "cluster.x-k8s.io\/cluster-name"/],
  [etcdCluster(template({ labels: { [LABEL.controlPlane]: '' } })), /is reserved.*Remove it/],
  [etcdCluster(template({ annotations: { [`${GROUP}/anything`]: '' } })), /metadata.annotations: .* is reserved/],
  [etcdCluster(flags('data-dir')), /^spec.extraArgs: "data-dir" .*Use spec.dataDir/],
  [etcdCluster(flags('--name')), /"--name"/],
  [etcdCluster(flags('initial-cluster=a')), /"initial-cluster=a"/],
];

describe('a create', () => {
  test.each(REFUSED)('is refused: %$', (object, message) => {
    expect(faults(object)).toEqual([expect.stringMatching(message)]);
  });

  test.each([
    controlPlane({}, { name: 'a'.repeat(63) }),
    controlPlane({ replicas: 3, ...noSurge }),
    controlPlane({ replicas: 2, ...noSurge, ...managed() }),
    controlPlane({ replicas: 2, ...external(['https://[fd00::1]:2379', 'http://etcd.example:2379']) }),
    etcdCluster({ ...flags('quota-backend-bytes'), ...template({ labels: { team: 'a' } }) }),
  ])('is allowed: %$', (object) => {
    expect(faults(object)).toEqual([]);
  });

  test('gets all its faults at once', () => {
    expect(faults(etcdCluster(flags(...ETCD_OWNED_FLAGS)))).toHaveLength(ETCD_OWNED_FLAGS.length);
    expect(faults(controlPlane({ replicas: 2, ...noSurge }, { name: 'a'.repeat(64) }))).toHaveLength(3);
  });
});

describe('an update', () => {
  test.each(REFUSED)('can take the finalizer off an object that breaks a rule: %$', (object) => {
    expect(faults(object, { ...object, metadata: { ...object.metadata, finalizers: ['x'] } })).toEqual([]);
  });

  test('is refused for the faults that it adds', () => {
    expect(faults(etcdCluster(flags('pre-vote', 'name')), etcdCluster(flags('name')))).toEqual([
      expect.stringContaining('"pre-vote"'),
    ]);
    expect(faults(controlPlane({ replicas: 4 }), controlPlane({ replicas: 2 }))).toHaveLength(1);
  });

  const etcds = [{}, external(URLS), managed(), { etcdClusterRef: { name: 'other' } }];
  test.each(etcds.flatMap((from) => etcds.map((to) => [from, to])))(
    'moves etcd only with no machines: %$',
    (from, to) => {
      expect(faults(controlPlane(to), controlPlane(from, {}, { replicas: 0 }))).toEqual([]);
      expect(faults(controlPlane(to), controlPlane(from, {}, { replicas: 1 }))).toEqual(
        from === to ? [] : [expect.stringMatching(/^spec\..*has machines from .* Undo the change/)],
      );
    },
  );
});

test.each([
  [null, /body: .*expected object/],
  [{ apiVersion: 'admission.k8s.io/v1beta1', kind: 'AdmissionReview' }, /apiVersion: .*; request: /],
  [{ request: { kind: { group: GROUP, kind: 'Pod' } } }, /request.kind.kind: /],
])('a malformed review is named as such: %j', (body, message) => {
  expect(() => parseReview(body)).toThrow(message);
});
