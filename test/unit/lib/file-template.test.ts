import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { resolveSecrets } from '../../../functions/observe/host-secrets.ts';
import { renderFileTemplate } from '../../../lib/bootstrap/file-template.ts';
import { SHELL_AND_YAML, textOf } from '../../support/objects/awkward-text.ts';

test.for([
  ['VERSION={{ .controlPlane.version }}\n', 'VERSION=v1.34.3\n'],
  ['{{.controlPlane.version}}{{.controlPlane.version}}', 'v1.34.3v1.34.3'],
  ['a \n{{- .controlPlane.version -}}\n b', 'av1.34.3b'],
  ['a {{/* }} "x */}} b {{- /* x */ -}} c', 'a  bc'],
  ['{{ "{{ ds.meta_data.x }}" }} {{ `"}}\\n` }} {{ "\\"\\n" }}', '{{ ds.meta_data.x }} "}}\\n "\n'],
  ['{{ slice .controlPlane.version 1 }} {{ slice .controlPlane.version 1 5 }}', '1.34.3 1.34'],
  ['{{ if .controlPlane }}a{{ else }}b{{ end }}', 'a'],
  ['{{ if eq .controlPlane.version "v1.33.4" }}a{{ else }}b{{ end }}c', 'bc'],
  ['{{ if ne .controlPlane.version "" }}a{{ if "" }}b{{ end }}c{{ end }}', 'ac'],
  ['{{ if "" }}a{{ if "x" }}b{{ else }}c{{ end }}{{ "d" }}{{ else }}e{{ end }}', 'e'],
])('%j becomes %j', ([template, text]) => {
  expect(renderFileTemplate(template, 'v1.34.3')).toBe(text);
});

test.for([
  ['a\n{{ .controlPlane.version', 'line 2 has an unclosed action'],
  ['{{ if .controlPlane }}', 'line 1 ends the file inside an if'],
  ['\n\n{{ end }}', 'line 3 has an end that belongs to no if'],
  ['{{ if "x" }}{{ else }}{{ else }}{{ end }}', 'line 1 has an else that belongs to no if'],
  ['{{ .controlPlane }}', 'line 1 prints all of .controlPlane'],
  ...['.controlplane.version', 'ds.meta_data.hostname', 'printf "%s" "x"', '"x" | len', 'eq "x"', '/* x */', ''].map(
    (action) => [`{{ if "" }}{{ ${action} }}{{ end }}`, 'line 1 has more than Quorate can render'],
  ),
])('%j is refused', ([template, message]) => {
  expect(() => renderFileTemplate(template, 'v1.34.3')).toThrow(message);
});

test('without a control plane, only a guarded version can be rendered', () => {
  const guarded = '{{ if .controlPlane }}{{ .controlPlane.version }}{{ else }}none{{ end }}';
  expect(renderFileTemplate(guarded, undefined)).toBe('none');
  expect(() => renderFileTemplate('{{ .controlPlane.version }}', undefined)).toThrow('the Cluster has none');
});

test('text around an action stays as it is', () => {
  const property = fc.property(textOf(SHELL_AND_YAML), textOf(SHELL_AND_YAML), (before, after) => {
    expect(renderFileTemplate(`${before}{{ .controlPlane.version }}${after}`, 'v1')).toBe(`${before}v1${after}`);
  });
  return fc.assert(property, { seed: 17 });
});

test('only files that are templates are rendered, from a Secret too, and an error shows nothing of the Secret', async () => {
  const content = '{{ .controlPlane.version }}';
  const kube = { get: async () => ({ data: { good: btoa(content), bad: btoa('{{ hunter2 }}') } }) };
  const from = (key) => ({ path: '/c', contentFormat: 'Template', contentFrom: { secret: { name: 's', key } } });
  const files = [
    { path: '/a', content, contentFormat: 'Raw' },
    { path: '/b', content, contentFormat: 'Template' },
  ];
  expect((await resolveSecrets(kube, 'default', { files: [...files, from('good')] }, '1.34.3')).files).toEqual([
    { path: '/a', content },
    { path: '/b', content: 'v1.34.3' },
    { path: '/c', content: btoa('v1.34.3'), encoding: 'base64' },
  ]);
  await expect(resolveSecrets(kube, 'default', { files: [from('bad')] }, '1.34.3')).rejects.toThrow(
    /^The file \/c is a template, whose line 1 (?!.*hunter2)/,
  );
});
