import { describe, expect, test } from 'vitest';
import { formatError } from '../../../functions/admission/review/validation-error.ts';
import { validateControlPlane } from '../../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../../functions/admission/validation/etcd-cluster.ts';
import { GROUP, LABEL } from '../../../lib/api/names.ts';
import { ETCD_OWNED_FLAGS } from '../../../lib/api/owned-flags.ts';
import {
  controlPlane,
  etcdCluster,
  external,
  machine,
  machineTemplate,
  managed,
} from '../../support/objects/api-objects.ts';

const errors = (written, stored?) =>
  (written.kind === 'ControlPlane' ? validateControlPlane : validateEtcdCluster)(written, stored).map(formatError);
const URLS = ['https://10.0.0.1:2379'];
const noSurge = { rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } } } };
const flags = (...names) => ({ extraArgs: names.map((name) => ({ name, value: 'x' })) });
const template = (metadata) => ({ machineTemplate: { ...machineTemplate, metadata } });

const kubeadm = (clusterConfiguration) => ({ kubeadmConfigSpec: { clusterConfiguration } });

const REFUSED = [
  [controlPlane({}, { name: 'a'.repeat(64) }), /^metadata.name: "a+" has 64 characters.*at most 63/],
  [etcdCluster({}, { name: 'a'.repeat(64) }), /^metadata.name/],
  [controlPlane({ replicas: 4 }), /^spec.replicas: 4 must be odd.*Use 3 or 5/],
  [etcdCluster({ replicas: 2 }), /^spec.replicas: 2 must be odd.*Use 1 or 3/],
  [controlPlane({ replicas: 0, ...managed() }), /^spec.replicas: 0 must be at least 1/],
  [etcdCluster({ replicas: -1 }), /^spec.replicas: -1 must be at least 1/],
  [controlPlane({ version: '1.34' }), /^spec.version: "1.34" is not a full version.*v1.34.3/],
  [etcdCluster({ version: 'latest' }), /^spec.version: "latest" is not a full version/],
  [controlPlane(external(['HTTP://a:2379'])), /endpoints: "http:\/\/a:2379" has no TLS.*use https/],
  [controlPlane(external(['https://root:a/b@a:2379?token=c'])), /"https:\/\/\[redacted\]@a:2379\?\[redacted\]" is not/],
  [controlPlane({ ...managed(), ...kubeadm({ etcd: { local: {} } }) }), /etcd: "local" is only for stacked etcd/],
  [controlPlane({ ...managed(), rotation: { etcd: { generation: 1 } } }), /rotation.etcd.*Set the EtcdCluster's/],
  [controlPlane(kubeadm({ apiServer: flags('etcd-servers') })), /apiServer.extraArgs: "etcd-servers" .*Remove it/],
  [controlPlane(kubeadm({ etcd: { local: flags('force-new-cluster') } })), /local.extraArgs: "force-new-cluster"/],
  [controlPlane(kubeadm({ scheduler: flags('v', 'v') })), /scheduler.extraArgs: "v" appears twice/],
  [controlPlane({ kubeadmConfigSpec: { files: [{ path: '/a' }, { path: '/a' }] } }), /files: "\/a" appears twice/],
  [
    controlPlane({ kubeadmConfigSpec: { users: [{ name: 'u', passwd: 'hash', passwdFrom: {} }] } }),
    /^spec.kubeadmConfigSpec.users: "u" has both passwd and passwdFrom. Remove one.$/,
  ],
  [
    etcdCluster({ bootstrap: { files: [{ path: '/a', content: 'secret', contentFrom: {} }] } }),
    /^spec.bootstrap.files: "\/a" has both content and contentFrom. Remove one.$/,
  ],
  [controlPlane(noSurge), /maxSurge: 0 .*at least 3 replicas/],
  [controlPlane({ rollout: { strategy: { rollingUpdate: { maxSurge: 3 } } } }), /maxSurge: 3 is more .*at most 2/],
  [controlPlane(external()), /external.endpoints: \[\] is empty.*etcdClusterRef/],
  [controlPlane(external([...URLS, '10.0.0.2:2379'])), /endpoints: "10.0.0.2:2379" is not a client URL/],
  [controlPlane(external(['https://root:hunter2@a:2379'])), /"https:\/\/\[redacted\]@a:2379" is not/],
  [controlPlane(template({ labels: { [LABEL.controlPlaneName]: 'x' } })), /labels: ".*control-plane-name"/],
  [etcdCluster(template({ labels: { [LABEL.controlPlane]: '' } })), /is reserved.*Remove it/],
  [etcdCluster(template({ annotations: { [`${GROUP}/anything`]: '' } })), /metadata.annotations: .* is reserved/],
  [etcdCluster(flags('data-dir')), /^spec.extraArgs: "data-dir" .*Use spec.dataDir/],
  [controlPlane(kubeadm({ apiServer: flags('etcd_servers') })), /apiServer.extraArgs: "etcd_servers" .*Remove it/],
  [controlPlane(kubeadm({ apiServer: flags('--etcd_cafile=x') })), /"--etcd_cafile=x"/],
  [etcdCluster(flags('Data_Dir ')), /Use spec.dataDir/],
  [
    controlPlane(kubeadm({ etcd: { local: { extraEnvs: [{ name: 'ETCD_FORCE_NEW_CLUSTER' }, { name: 'GOGC' }] } } })),
    /local.extraEnvs: "ETCD_FORCE_NEW_CLUSTER" would override/,
  ],
  [etcdCluster({ version: '3.4.15-0' }), /^spec.version: "3.4.15-0" is the tag of an image.*Use 3.4.15\.$/],
  [etcdCluster({ memberNetwork: '10.0.0.1' }), /^spec.memberNetwork: "10.0.0.1" is not a CIDR.*10.0.0.0\/16/],
  [etcdCluster({ memberNetwork: '10.0.0.0/33' }), /^spec.memberNetwork: .* is not a CIDR/],
  [etcdCluster({ memberNetwork: '10.0.0.0/8 fd00::/8' }), /^spec.memberNetwork: .* is not a CIDR/],
  [etcdCluster({ version: '2.3.0' }), /^spec.version: "2.3.0" is too old: before 3.4/],
  [etcdCluster({ version: '3.3.27' }), /is too old/],
  [etcdCluster({ version: 'v1.34.3' }), /is too old/],
  [etcdCluster({ version: '35.2.1' }), /is not a version of etcd/],
  [controlPlane({ version: 'v1.21.14' }), /^spec.version: "1.21.14" is too old: before 1.22/],
  [controlPlane({ version: '3.6.5' }), /is not a version of Kubernetes/],
  [controlPlane(kubeadm({ etcd: { local: { imageTag: '3.3.17-0' } } })), /imageTag: "3.3.17-0" is too old/],
  [etcdCluster(flags('--name')), /"--name"/],
  [etcdCluster(flags('initial-cluster=a')), /"initial-cluster=a"/],
];

describe('a create', () => {
  test.each(REFUSED)('is refused: %$', (object, message) => {
    expect(errors(object)).toEqual([expect.stringMatching(message)]);
  });

  test.each([
    controlPlane({}, { name: 'a'.repeat(63) }),
    ...['1.34.3', 'v1.34.3+rke2r1', 'v1.34.3-eks-1-34-9'].map((version) => controlPlane({ version })),
    controlPlane(kubeadm({ apiServer: flags('etcd-prefix'), etcd: { local: flags('metrics') } })),
    ...['3.4.0', 'v3.7.0-rc.1', '3.5.21-k3s1'].map((version) => etcdCluster({ version })),
    controlPlane({ replicas: 3, ...noSurge }),
    controlPlane({ replicas: 2, ...noSurge, ...managed() }),
    controlPlane({ replicas: 2, ...external(['https://[fd00::1]:2379', 'https://etcd.example:2379']) }),
    etcdCluster({ ...flags('wal-dir'), ...template({ labels: { team: 'a' } }) }),
  ])('is allowed: %$', (object) => {
    expect(errors(object)).toEqual([]);
  });

  test('gets all its errors at once', () => {
    expect(errors(etcdCluster(flags(...ETCD_OWNED_FLAGS)))).toHaveLength(ETCD_OWNED_FLAGS.length);
    expect(errors(controlPlane({ replicas: 2, ...noSurge }, { name: 'a'.repeat(64) }))).toHaveLength(3);
  });
});

describe('an update', () => {
  test.each(REFUSED)('can take the finalizer off an object that breaks a rule: %$', (object) => {
    expect(errors(object, { ...object, metadata: { ...object.metadata, finalizers: ['x'] } })).toEqual([]);
  });

  test('is refused for the errors that it adds', () => {
    expect(errors(etcdCluster(flags('pre-vote', 'name')), etcdCluster(flags('name')))).toEqual([
      expect.stringContaining('"pre-vote"'),
    ]);
    expect(errors(controlPlane({ replicas: 4 }), controlPlane({ replicas: 2 }))).toHaveLength(1);
  });

  const stacked = {};
  const etcds = [stacked, external(URLS), managed(), { etcdClusterRef: { name: 'other' } }];
  test.each(etcds.flatMap((from) => etcds.map((to) => [from, to])))(
    'changes one external etcd for another only with no machines, and stacked etcd never: %$',
    (from, to) => {
      const refusal = [expect.stringMatching(/^spec\..*would move a control plane .*Undo the change/)];
      const restacked = (from === stacked) !== (to === stacked);
      expect(errors(controlPlane(to), controlPlane(from, {}, { replicas: 0 }))).toEqual(restacked ? refusal : []);
      expect(errors(controlPlane(to), controlPlane(from, {}, { replicas: 1 }))).toEqual(from === to ? [] : refusal);
    },
  );

  test('counts the Machines themselves when status has been wiped', () => {
    expect(validateControlPlane(controlPlane(etcds[3]), controlPlane(managed()), [machine('demo')])).toHaveLength(1);
  });
});
