import { execFileSync, spawnSync } from 'node:child_process';
import * as fc from 'fast-check';

/** cloud-init's own Jinja and YAML, used as libraries: nothing is run and no data source is asked. */

const PYTHON = '/usr/bin/python3';
const SCRIPT = `
import json, sys, yaml
from cloudinit.handlers.jinja_template import render_jinja_payload
instance = {'ds': {'meta_data': {'local_hostname': 'host-1', 'local-ipv4': '192.0.2.7'}}, 'v1': {'local_hostname': 'host-1'}}
texts = [render_jinja_payload(data, 'user-data', instance) for data in json.load(sys.stdin)]
json.dump([{'text': text, 'config': yaml.safe_load(text)} for text in texts], sys.stdout)
`;

export const hasCloudInit = spawnSync(PYTHON, ['-c', 'import cloudinit, jinja2']).status === 0;
export const hasProgram = (name) => spawnSync('sh', ['-c', 'command -v "$0"', name]).status === 0;

export function readAsCloudInit(documents) {
  const options = { input: JSON.stringify(documents), maxBuffer: 2 ** 28, timeout: 120_000 };
  return JSON.parse(execFileSync(PYTHON, ['-c', SCRIPT], options).toString());
}

export const JINJA = [
  '{{ 7 * 7 }}',
  '{{ ds.meta_data.x | upper }}',
  '{% raw %}',
  '{% endraw %}',
  '{# c #}',
  '{{',
  '{%',
  '{#',
  '{',
];
export const SHELL_AND_YAML = [
  ...'\'"\\`$#:-|>&*!%@,[]}=~; \t\n\r\u0085\u00a0\u2028\ufeff\u007f\u001bé😀'.match(/./gsu),
  ...'$(touch pwned)|`touch pwned`|${HOME}|: | #|\n---\n|\n...\n|\nruncmd:\n- x|<<|on|null|0640|0o17|1e3|1:30|2026-01-01|word'.split(
    '|',
  ),
];

export const textOf = (pieces) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 6 }).map((parts) => parts.join(''));
