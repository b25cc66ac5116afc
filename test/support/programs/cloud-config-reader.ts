import { execFileSync, spawnSync } from 'node:child_process';

/** cloud-init's own Jinja and YAML, used as libraries: nothing is run and no data source is asked. */

const PYTHON = '/usr/bin/python3';
const SCRIPT = `
import json, sys, yaml
from cloudinit.handlers import type_from_starts_with
from cloudinit.handlers.jinja_template import render_jinja_payload
instance = {'ds': {'meta_data': {'local_hostname': 'host-1', 'local-ipv4': '192.0.2.7'}}, 'v1': {'local_hostname': 'host-1'}}
def render(data):
    return render_jinja_payload(data, 'user-data', instance) if type_from_starts_with(data) == 'text/jinja2' else data
texts = [render(data) for data in json.load(sys.stdin)]
json.dump([{'text': text, 'config': yaml.safe_load(text)} for text in texts], sys.stdout)
`;

export const hasCloudInit = spawnSync(PYTHON, ['-c', 'import cloudinit, jinja2']).status === 0;
export const hasProgram = (name) => spawnSync('sh', ['-c', 'command -v "$0"', name]).status === 0;

export function readAsCloudInit(documents) {
  const options = { input: JSON.stringify(documents), maxBuffer: 2 ** 28, timeout: 120_000 };
  return JSON.parse(execFileSync(PYTHON, ['-c', SCRIPT], options).toString());
}
