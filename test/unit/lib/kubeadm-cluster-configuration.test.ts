import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { reconcileClusterConfiguration as reconcile } from '../../../lib/kubeadm/cluster-configuration.ts';
import { JINJA, SHELL_AND_YAML, textOf } from '../../support/objects/awkward-text.ts';
import { EXTERNAL, STACKED, UPLOADED_V1BETA3 as UPLOADED } from '../../support/objects/kubeadm-specs.ts';

const AS_UPLOADED = { apiServer: { extraArgs: [{ name: 'audit-log-maxage', value: '30' }] } };
const at = (version, configuration = AS_UPLOADED) => ({ version, configuration });
const edited = (text, edit) => {
  const document = parse(text);
  edit(document);
  return stringify(document);
};

test("kubeadm's own defaults cause no rewrite", () => {
  expect(reconcile(UPLOADED, at('v1.30.2'))).toBeUndefined();
});

test('the format follows the version', () => {
  expect(parse(reconcile(UPLOADED, at('v1.30.9')))).toEqual({ ...parse(UPLOADED), kubernetesVersion: 'v1.30.9' });
  const upgraded = parse(reconcile(UPLOADED, at('1.31.0-rc.1')));
  expect(upgraded).toMatchObject({ apiVersion: 'kubeadm.k8s.io/v1beta4', kubernetesVersion: 'v1.31.0-rc.1' });
  expect(upgraded.apiServer).toEqual(AS_UPLOADED.apiServer);
});

test("stacked etcd's settings are added and removed with the spec", () => {
  const set = reconcile(UPLOADED, at('v1.33.4', STACKED));
  expect(parse(set).etcd).toEqual(STACKED.etcd);
  expect(parse(reconcile(set, at('v1.33.4', {}))).etcd).toEqual({ local: { dataDir: '/srv/etcd' } });
});

test('external etcd is kept when the spec says nothing of etcd', () => {
  const external = reconcile(UPLOADED, at('v1.33.4', EXTERNAL));
  expect(parse(reconcile(external, at('v1.34.3', {}))).etcd).toEqual(parse(external).etcd);
});

test("CoreDNS's image is passed on", () => {
  const dns = { imageTag: 'v1.12.4' };
  expect(parse(reconcile(UPLOADED, at('v1.30.2', { dns }))).dns).toEqual(dns);
});

test.each([
  ['the order of endpoints', (document) => document.etcd.external.endpoints.reverse()],
  ['the order of flags', (document) => document.apiServer.extraArgs.reverse()],
  ['the case of a name', (document) => (document.apiServer.certSANs[0] = 'api.example')],
  ['the spelling of a period', (document) => (document.certificateValidityPeriod = '43200m')],
  ['an omitted false', (document) => delete document.scheduler.extraVolumes[0].readOnly],
])('%s causes no rewrite', (_, edit) => {
  const wanted = at('v1.33.4', EXTERNAL);
  expect(reconcile(edited(reconcile(UPLOADED, wanted), edit), wanted)).toBeUndefined();
});

test.each([
  ['a lost endpoint', (document) => document.etcd.external.endpoints.pop()],
  ['another version', (document) => (document.kubernetesVersion = 'v1.33.5')],
  ['a further flag', (document) => document.scheduler.extraArgs.push({ name: 'x', value: 'y' })],
  ['a lost component', (document) => delete document.controllerManager],
  ['a flipped gate', (document) => (document.featureGates.RootlessControlPlane = true)],
  ['another period', (document) => (document.certificateValidityPeriod = '1h')],
])('%s is repaired', (_, edit) => {
  const wanted = at('v1.33.4', EXTERNAL);
  const right = reconcile(UPLOADED, wanted);
  expect(parse(reconcile(edited(right, edit), wanted))).toEqual(parse(right));
});

test('over any history of specs, unknown keys are kept, text stays text and a second reconcile finds nothing', async () => {
  const text = textOf([...SHELL_AND_YAML, ...JINJA]);
  const plain = { noNullPrototype: true };
  const step = fc.record(
    {
      version: fc.constantFrom('v1.30.2', 'v1.31.0', 'v1.34.3'),
      base: fc.constantFrom({}, EXTERNAL, STACKED),
      value: text,
    },
    plain,
  );
  const property = fc.property(text, fc.array(step, { minLength: 1, maxLength: 3 }), (unknown, steps) => {
    const places = (document) => [document, document.apiServer, document.etcd, document.networking];
    let current = edited(UPLOADED, (document) => places(document).forEach((place) => (place.future = [unknown])));
    for (const { version, base, value } of steps) {
      const wanted = at(version, { ...base, scheduler: { extraArgs: [{ name: 'flag', value }] } });
      current = reconcile(current, wanted) ?? current;
      const document = parse(current);
      for (const place of places(document)) expect(place.future).toEqual([unknown]);
      expect(document.scheduler.extraArgs).toEqual(version === 'v1.30.2' ? { flag: value } : [{ name: 'flag', value }]);
      expect(reconcile(current, wanted)).toBeUndefined();
    }
  });
  await fc.assert(property, { seed: 20_264, numRuns: 200 });
});

test.each([
  ['', 'is empty or of another kind'],
  ['token: "secret', /is not valid YAML \(line 1\)$/],
  [UPLOADED.replace('v1beta3', 'v1beta2'), 'is in neither'],
])('an unusable document is refused: %#', (text, message) => {
  expect(() => reconcile(text, at('v1.33.4'))).toThrow(message);
});

test('external etcd without endpoints is never written', () => {
  expect(() => reconcile(UPLOADED, at('v1.33.4', { etcd: { external: {} } }))).toThrow('no endpoints');
});
