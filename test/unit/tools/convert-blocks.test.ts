import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { convertText, run } from '../../support/objects/conversion.ts';
import { oldControlPlane } from '../../support/objects/kubeadm-manifests.ts';

// Placeholders that stand for whole lines.

const NEW = {
  apiVersion: 'controlplane.cluster.x-k8s.io/v1beta2',
  kind: 'KubeadmControlPlane',
  metadata: { name: 'a', labels: { 'quorate.cluster.x-k8s.io/uses-etcd': 'store', b: 'c' } },
  spec: {
    version: 'v1.34.3',
    machineTemplate: { spec: { infrastructureRef: { apiGroup: 'a.example', kind: 'BoxTemplate', name: 'a' } } },
    kubeadmConfigSpec: {
      files: [
        { path: '/a', content: 'one\ntwo\n' },
        { path: '/b', content: 'three\n' },
      ],
      preKubeadmCommands: ['a', 'b'],
      users: [{ name: 'ops', sshAuthorizedKeys: ['key'] }],
    },
  },
};
const OLD = oldControlPlane();

/** Replaces the lines that match with a placeholder, converts that, and fills them in again. */
function roundTrip(text, lines, placeholder = '${LINES}') {
  const [filling] = text.match(lines);
  const { documents, outcome, notes } = convertText(text.replace(lines, () => placeholder));
  return { outcome, said: notes.join('\n'), filled: parse(documents[0].replace(placeholder, () => filling)) };
}

const PARTS = [
  ['fields at the end', /^ +preKubeadmCommands:[^]*key$/m],
  ['fields in the middle', /^ +preKubeadmCommands:\n.*\n.*$/m],
  ['the first fields of a mapping', /^ +files:[^]*three$/m],
  ['a whole list', /^ +- a\n +- b$/m],
  ['the last item of a list', /^ +- b$/m],
  ['the first item of a list', /^ +- a$/m],
  ['the end of an item, and a field further out', /^ +content: \|\n +three\n[^]*- b$/m],
  ['all of a text', /^ +one\n +two$/m],
  ['the end of a text', /^ +two$/m],
  ['a required field', /^ +version: .*$/m],
];

test.each([{}, { indentSeq: false }, { indent: 4 }].flatMap((style) => PARTS.map((part) => [...part, style])))(
  'a placeholder may stand for %s: %s, %j',
  (_, lines, style) => {
    const text = stringify(NEW, style);
    expect(roundTrip(text, lines)).toEqual({
      filled: run(text).ControlPlane,
      outcome: 'complete',
      said: expect.stringMatching(/has the line \$\{LINES\}/),
    });
  },
);

test('a Go template may have one too, and several may follow one another', () => {
  const text = stringify(NEW);
  const template = text.replace('      - a\n      - b', '{{ .first | indent 6 }}\n# between\n${SECOND:-}');
  const [output] = convertText(template).documents;
  const filled = output.replace('{{ .first | indent 6 }}', '      - a').replace('${SECOND:-}', '      - b');
  expect(parse(filled)).toEqual(run(text).ControlPlane);
});

test('a placeholder alone on a line of a script is part of the script', () => {
  const { ControlPlane, notes } = run(stringify(NEW).replace('two', '${HOME}'));
  expect([ControlPlane.spec.kubeadmConfigSpec.files[0].content, notes]).toEqual(['one\n${HOME}\n', []]);
});

test('after fields that are rewritten it keeps its place, and has to be accepted', () => {
  const text = stringify(OLD);
  const { filled, outcome, said } = roundTrip(text, /^ +files:[^]*"0644"$/m);
  expect([filled, outcome]).toEqual([run(text).ControlPlane, 'lossy']);
  expect(said).toMatch(/may no longer fit, because .*kubeletExtraArgs\["max-pods"\]/);
});

test('among fields that move, it is an error', () => {
  expect(() => roundTrip(stringify(OLD), /^ +kind: BoxTemplate$/m)).toThrow(/shop-cp: \$\{LINES\} .* Fill it in first/);
});

test('a document that is only a placeholder passes through', () => {
  expect(convertText(`${stringify(NEW)}---\n\${MORE}\n`).documents[1]).toBe('${MORE}\n');
});
