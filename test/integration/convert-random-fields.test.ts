import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { UserError } from '../../lib/process/errors.ts';
import { run, SCHEMAS } from '../support/objects/conversion.ts';
import { oldCluster, oldControlPlane, oldEtcd } from '../support/objects/kubeadm-manifests.ts';

// Converts objects to which random fields have been added, to show that none is lost without a note.

function* walk(value, path = []) {
  yield { value, path };
  if (typeof value !== 'object' || value === null) return;
  for (const [key, each] of Object.entries(value))
    yield* walk(each, [...path, Array.isArray(value) ? Number(key) : key]);
}
const keysOf = (schema) =>
  [...walk(z.toJSONSchema(schema))].flatMap(({ path }) => (path.at(-2) === 'properties' ? path.at(-1) : []));
const OLD = [oldControlPlane(), oldEtcd()].flatMap((object) => [...walk(object.spec)].flatMap(({ path }) => path));
const KEYS = [
  ...new Set([...OLD.map(String), ...keysOf(ControlPlaneSpec), ...keysOf(EtcdClusterSpec), 'constructor', 'a.b']),
];
const SHAPES = [(mark) => mark, (mark) => [mark], (mark) => ({ other: mark }), (mark) => [{ other: mark }]];
const edit = fc.record({ place: fc.nat(), key: fc.constantFrom(...KEYS), shape: fc.constantFrom(...SHAPES) });

test('each value is in the output or its field is named, and no unknown field is left', async () => {
  const seen = { kept: 0, named: 0 };
  const property = fc.property(
    fc.constantFrom(oldControlPlane, oldEtcd),
    fc.array(edit, { minLength: 4, maxLength: 12 }),
    (make, edits) => {
      const object = make();
      for (const [index, { place, key, shape }] of edits.entries()) {
        const mappings = [...walk(object.spec)].filter(({ value }) => value.constructor === Object);
        mappings[place % mappings.length].value[key] = shape(`mark-${index}-`);
      }
      let result;
      try {
        result = run([oldCluster(), object], { etcdVersion: '3.6.5' });
      } catch (error) {
        if (error instanceof UserError && /no such format/.test(error.message)) return;
        throw error;
      }
      const output = result.objects[1];
      for (const { value, path } of walk(object)) {
        if (typeof value !== 'string' || !value.startsWith('mark-')) continue;
        const kept = JSON.stringify(output).includes(value);
        const named = path.some((_, end) =>
          result.said.includes(`: ${z.core.toDotPath(path.slice(0, end + 1))} is not carried over`),
        );
        expect(kept || named, path.join('.')).toBe(true);
        seen[kept ? 'kept' : 'named']++;
      }
      const parsed = SCHEMAS[output.kind].safeParse(output.spec);
      expect(parsed.data ?? output.spec).toEqual(output.spec);
      expect(parsed.success || result.said.includes('will be refused')).toBe(true);
    },
  );
  await fc.assert(property, { seed: 9, numRuns: 400 });
  expect(Math.min(seen.kept, seen.named)).toBeGreaterThan(100);
});
