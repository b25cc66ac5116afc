import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { quorateCrds } from '../../../lib/api/crds.ts';
import { MISSING_FIELDS, NARROWER_FIELDS } from '../../../lib/api/kubeadm-control-plane-differences.ts';

const DATA = process.env.QUORATE_TEST_DATA;

const schemaOf = (crd) => crd.spec.versions.find(({ storage }) => storage).schema.openAPIV3Schema;
const ours = (kind) => schemaOf(quorateCrds().find(({ spec }) => spec.names.kind === kind));

/** Each of their fields, with how ours compares to it. Limits on length and size are not compared. */
function compare(theirs, own, path = '') {
  if (!own) return [[path, 'missing']];
  const isWrittenByUsers = path !== '' && !path.startsWith('status');
  const isNarrower =
    theirs.type !== own.type ||
    (own.enum && !theirs.enum?.every((value) => own.enum.includes(value))) ||
    own.required?.some((name) => isWrittenByUsers && !theirs.required?.includes(name));
  const children = Object.entries(theirs.properties ?? {}).flatMap(([name, field]) =>
    compare(field, own.properties?.[name], path ? `${path}.${name}` : name),
  );
  const items = theirs.items ? compare(theirs.items, own.items, `${path}[]`) : [];
  return [[path, isNarrower ? 'narrower' : 'same'], ...children, ...items];
}

const pathsThatAre = (result, compared) => compared.filter(([, its]) => its === result).map(([path]) => path);

test('the comparison finds a missing field, another type, a missing value and a further requirement', () => {
  const object = (properties, required?) => ({ type: 'object', properties, required });
  const list = (items) => ({ type: 'array', items });
  const text = { type: 'string' };
  const theirs = object({
    a: list(object({ b: text })),
    c: text,
    d: { ...text, enum: ['x', 'y'] },
    e: object({ f: text }),
  });
  const own = object({
    a: list(object({})),
    c: { type: 'integer' },
    d: { ...text, enum: ['x'] },
    e: object({ f: text }, ['f']),
  });
  expect(pathsThatAre('missing', compare(theirs, own))).toEqual(['a[].b']);
  expect(pathsThatAre('narrower', compare(theirs, own))).toEqual(['c', 'd', 'e']);
});

describe.skipIf(!DATA)("of a KubeadmControlPlane's fields", () => {
  const file = 'cluster-api-crds/controlplane.cluster.x-k8s.io_kubeadmcontrolplanes.yaml';
  const theirs = DATA && schemaOf(parse(readFileSync(join(DATA, file), 'utf8')));

  test('a ControlPlane lacks exactly those that are listed', () => {
    expect(pathsThatAre('missing', compare(theirs, ours('ControlPlane'))).sort()).toEqual(
      Object.keys(MISSING_FIELDS).sort(),
    );
  });

  test('a ControlPlane narrows only those that are listed', () => {
    const compared = compare(theirs, ours('ControlPlane'));
    expect(pathsThatAre('narrower', compared).filter((path) => !(path in NARROWER_FIELDS))).toEqual([]);
    expect(compared.map(([path]) => path)).toEqual(expect.arrayContaining(Object.keys(NARROWER_FIELDS)));
  });

  test('a ControlPlaneTemplate lacks only those that the topology supplies', () => {
    const { spec } = ours('ControlPlaneTemplate').properties.spec.properties.template.properties;
    const missing = pathsThatAre('missing', compare(theirs.properties.spec, spec, 'spec'));
    expect(missing.filter((path) => !(path in MISSING_FIELDS))).toEqual([
      'spec.machineTemplate.spec.infrastructureRef',
      'spec.replicas',
      'spec.version',
    ]);
  });
});
