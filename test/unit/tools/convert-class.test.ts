import * as fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import { expect, test } from 'vitest';
import { API_VERSION } from '../../../lib/api/names.ts';
import { run } from '../../support/objects/conversion.ts';
import { CONFIGURATION, oldClass, SPEC } from '../../support/objects/kubeadm-class.ts';
import { oldControlPlane } from '../../support/objects/kubeadm-manifests.ts';

const TYPE = { apiVersion: API_VERSION, kind: 'ControlPlaneTemplate' };
const FLAGS = `${CONFIGURATION}/apiServer/extraArgs`;
const INIT = `${SPEC}/kubeadmConfigSpec/initConfiguration`;
const JOIN = `${SPEC}/kubeadmConfigSpec/joinConfiguration`;
const operationsOf = ({ spec }) => spec.patches?.flatMap(({ definitions }) => definitions[0].jsonPatches) ?? [];
const add = (path, value) => ({ op: 'add', path, value });
const computed = (path, template) => ({ op: 'add', path, valueFrom: { template } });
const fromVariable = (path, variable) => ({ op: 'add', path, valueFrom: { variable } });

function withPatches(jsonPatches, change = (_objects) => {}) {
  const objects = oldClass();
  objects.ClusterClass.spec.patches[0].definitions[0].jsonPatches = jsonPatches;
  change(objects);
  const result = run(Object.values(objects));
  return { ...result, operations: operationsOf(result.ClusterClass) };
}

test('a class and its selectors name the ControlPlaneTemplate, and its Cluster stays as it is', () => {
  const { ClusterClass, ControlPlaneTemplate, Cluster, notes, outcome } = run(Object.values(oldClass()));
  expect(ControlPlaneTemplate).toMatchObject({ ...TYPE, metadata: { name: 'shop' } });
  expect(ClusterClass.spec.controlPlane.ref).toEqual({ ...TYPE, name: 'shop' });
  expect(ClusterClass.spec.patches[0].definitions[0].selector).toMatchObject(TYPE);
  expect([Cluster, notes, outcome]).toEqual([oldClass().Cluster, [], 'complete']);
});

test('--keep-kubeadm leaves a class alone', () => {
  const objects = Object.values(oldClass());
  expect(run(objects, { keepKubeadm: true })).toMatchObject({ objects, outcome: 'empty' });
});

function* pointers(value, above) {
  for (const [key, each] of Object.entries(value)) {
    yield `${above}/${key}`;
    if (each.constructor === Object) yield* pointers(each, `${above}/${key}`);
  }
}

test('converting and then patching gives the same as patching and then converting', async () => {
  const { replicas: _, version: __, ...spec } = oldControlPlane().spec;
  delete spec.machineTemplate.infrastructureRef;
  delete spec.kubeadmConfigSpec.clusterConfiguration.etcd;
  const whole = { ...oldClass().KubeadmControlPlaneTemplate, spec: { template: { spec } } };
  const expected = run([whole]).ControlPlaneTemplate.spec;
  const sorted = (value) =>
    JSON.parse(JSON.stringify(value), (key, each) =>
      key.endsWith('Args') ? each.toSorted((a, b) => a.name.localeCompare(b.name)) : each,
    );
  // A patch that replaces one of these whole also replaces the timeout that the API server's settings put there.
  const movable = [...pointers(spec, SPEC)].filter((path) => !/(init|join)Configuration$/.test(path));
  const property = fc.property(fc.shuffledSubarray(movable, { minLength: 1, maxLength: 5 }), (paths) => {
    const template = structuredClone(whole);
    const patches = paths
      .toSorted((a, b) => b.length - a.length)
      .map((path) => add(path, jsonPatch.applyOperation(template, { op: 'remove', path }).removed))
      .toReversed();
    const result = withPatches(patches, (objects) => (objects.KubeadmControlPlaneTemplate = template));
    const patched = jsonPatch.applyPatch(result.ControlPlaneTemplate, result.operations, true).newDocument;
    expect(sorted(patched.spec)).toEqual(expected);
    expect(result.notes).toEqual([]);
  });
  await fc.assert(property, { seed: 17, numRuns: 150 });
});

test.each([
  [fromVariable(`${FLAGS}/v`, 'log.level'), computed(`${FLAGS}/-`, 'name: "v"\nvalue: {{ toJson .log.level }}\n')],
  [
    fromVariable(`${FLAGS}/v`, 'log-levels[1]'),
    computed(`${FLAGS}/-`, 'name: "v"\nvalue: {{ toJson (index . "log-levels" 1) }}\n'),
  ],
  [computed(`${FLAGS}/v`, '"{{ .n }}"'), computed(`${FLAGS}/-`, 'name: "v"\nvalue: "{{ .n }}"\n')],
  [
    computed(FLAGS, 'v: "{{ .n }}"\na: b\n'),
    computed(FLAGS, '- name: a\n  value: b\n- name: v\n  value: "{{ .n }}"\n'),
  ],
  [fromVariable(FLAGS, 'flags'), computed(FLAGS, expect.stringContaining('range $name, $value := .flags'))],
  [{ ...add(`${CONFIGURATION}/imageRepository`, 'a'), op: 'replace' }, add(`${CONFIGURATION}/imageRepository`, 'a')],
  [fromVariable(`${SPEC}/rolloutAfter`, 'after'), fromVariable(`${SPEC}/rollout/after`, 'after')],
  [
    { op: 'remove', path: `${SPEC}/machineTemplate/nodeDrainTimeout` },
    { op: 'remove', path: `${SPEC}/machineTemplate/spec/deletion/nodeDrainTimeoutSeconds` },
  ],
])('the patch %j is rewritten', (before, after) => {
  expect(withPatches([before])).toMatchObject({ operations: [after], notes: [] });
});

test.each([
  add(`${SPEC}/kubeadmConfigSpec/files/0`, { path: '/a', content: 'b' }),
  computed(`${SPEC}/kubeadmConfigSpec/files/-`, 'path:   /a # odd\ncontent: {{ .b }}\n'),
  computed(`${SPEC}/kubeadmConfigSpec/users`, '{{ range .users }}\n- name: {{ . }}\n{{ end }}\n'),
  computed(CONFIGURATION, '{{ if .networking }}imageRepository: {{ .clusterName }}{{ end }}'),
  fromVariable(`${SPEC}/kubeadmConfigSpec/format`, 'format'),
  { op: 'remove', path: `${SPEC}/kubeadmConfigSpec/format` },
])('the patch %j stays as it is', (operation) => {
  expect(withPatches([operation])).toMatchObject({ operations: [operation], notes: [] });
});

test.each([
  ['lossy', /the flag v stays/, { op: 'remove', path: `${FLAGS}/v` }],
  ['lossy', /nodeDrainTimeout, which .* is lost/, fromVariable(`${SPEC}/machineTemplate/nodeDrainTimeout`, 'wait')],
  ['lossy', /dnsDomain, which .* is lost/, add(`${CONFIGURATION}/networking/dnsDomain`, 'a.local')],
  ['refused', /can't have it twice/, add(`${FLAGS}/audit-log-path`, '/a')],
  ['refused', /computes extraArgs/, computed(FLAGS, '{{ range .flags }}\n{{ . }}: "1"\n{{ end }}')],
  ['refused', /computes extraArgs/, computed(`${CONFIGURATION}/scheduler`, '{{ if .a }}extraArgs: {a: b}{{ end }}')],
  [
    'refused',
    /computes networking, which/,
    computed(CONFIGURATION, '{{ if .x }}\nnetworking:\n  dnsDomain: a\n{{ end }}'),
  ],
  [
    'refused',
    /computes expires, which/,
    computed(`${INIT}/bootstrapTokens`, '{{ range .x }}\n- expires: a\n{{ end }}'),
  ],
  ['refused', /will be refused: .*verbosity/, add(`${SPEC}/kubeadmConfigSpec/verbosity`, 'high')],
])('the outcome is %s, with %s', (outcome, message, operation) => {
  const result = withPatches([operation]);
  expect(result).toMatchObject({ outcome, notes: [expect.stringMatching(message)] });
  expect(result.said).toMatch(/^ClusterClass shop: spec.patches\[0\].definitions\[0\].jsonPatches\[0\] /);
  // Cluster API refuses a patch that has nothing left in it.
  if (outcome === 'lossy') expect(result.ClusterClass.spec.patches).toBeUndefined();
});

/** Converts a class with one patch for each operation, and a template with this `kubeadmConfigSpec`. */
const inOrder = (operations, kubeadmConfigSpec = {}) =>
  withPatches([], ({ ClusterClass: { spec }, KubeadmControlPlaneTemplate }) => {
    KubeadmControlPlaneTemplate.spec.template.spec = { kubeadmConfigSpec };
    const [{ selector }] = spec.patches[0].definitions;
    spec.patches = operations.map(({ enabledIf, ...operation }, index) => ({
      name: `patch-${index}`,
      ...(enabledIf && { enabledIf }),
      definitions: [{ selector: { ...selector }, jsonPatches: [operation] }],
    }));
  });
const when = (name, operation) => ({ ...operation, enabledIf: `{{ .${name} }}` });
const V = add(`${FLAGS}/v`, '2');

test.each([
  ['refused', /twice/, [V, { ...V, op: 'replace' }]],
  ['refused', /twice/, [add(FLAGS, { v: '1' }), V]],
  ['refused', /twice/, [computed(CONFIGURATION, 'apiServer: { extraArgs: { v: "{{ .v }}" } }'), V]],
  ['refused', /twice/, [fromVariable(`${FLAGS}/v`, 'v'), when('a', V)]],
  ['refused', /twice/, [when('a', V), V]],
  ['refused', /twice/, [when('a', V), when('a', V)]],
  ['refused', /twice/, [V, when('a', add(FLAGS, { a: 'b' })), V]],
  ['lossy', /may set too/, [fromVariable(FLAGS, 'flags'), V]],
  ['complete', /may set too/, [when('a', V), when('b', V)]],
  ['complete', /^$/, [V, add(FLAGS, { a: 'b' }), V]],
  ['complete', /^$/, [V, add(`${CONFIGURATION}/scheduler/extraArgs/v`, '2')]],
])('patches that set one flag are %s, with %s: %j', (outcome, message, operations) => {
  expect(inOrder(operations)).toMatchObject({ outcome, said: expect.stringMatching(message) });
});

const SLOW = { clusterConfiguration: { apiServer: { timeoutForControlPlane: '20m' } } };
const REPLACED = /now also replaces .*timeoutForControlPlane/;

test.each([
  ['lossy', REPLACED, [add(JOIN, { skipPhases: ['a'] })], SLOW],
  ['lossy', REPLACED, [fromVariable(INIT, 'init')], SLOW],
  ['lossy', REPLACED, [{ op: 'remove', path: JOIN }], SLOW],
  ['lossy', REPLACED, [add(CONFIGURATION, SLOW.clusterConfiguration), add(JOIN, { skipPhases: ['a'] })], {}],
  ['lossy', /no longer removes timeoutForControlPlane/, [add(CONFIGURATION, { imageRepository: 'a' })], SLOW],
  ['complete', /^$/, [add(`${JOIN}/skipPhases`, ['a'])], SLOW],
  ['complete', /^$/, [add(CONFIGURATION, SLOW.clusterConfiguration)], SLOW],
  ['complete', /^$/, [add(JOIN, { skipPhases: ['a'] })], {}],
])('patches around a timeout that moves are %s, with %s: %j', (outcome, message, operations, config) => {
  expect(inOrder(operations, config)).toMatchObject({ outcome, said: expect.stringMatching(message) });
});

test('a patch for another API version, which never applied, does not begin to', () => {
  const result = withPatches([add(`${FLAGS}/-`, { name: 'a', value: 'b' })], ({ ClusterClass }) => {
    ClusterClass.spec.patches[0].definitions[0].selector.apiVersion = 'controlplane.cluster.x-k8s.io/v1beta2';
  });
  expect(result).toMatchObject({ operations: [], outcome: 'complete', said: expect.stringMatching(/changes nothing/) });
});

test.each([
  [
    'lossy',
    /comes from an extension/,
    (all) => all.ClusterClass.spec.patches.push({ external: { generateExtension: 'x' } }),
  ],
  ['refused', /another name/, (all) => (all.ClusterClass.metadata.uid = '1')],
  ['complete', /template is not in the input/, (all) => delete all.KubeadmControlPlaneTemplate],
  ['complete', /named by no ClusterClass[^]*names a ClusterClass that is not/, (all) => delete all.ClusterClass],
])('the outcome is %s, with %s', (outcome, message, change) => {
  const objects = oldClass();
  change(objects);
  expect(run(Object.values(objects))).toMatchObject({ outcome, said: expect.stringMatching(message) });
});
