import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { binOf } from '../../../lib/setup/cache.js';
import { install } from '../../../lib/setup/install.js';
import { credentials, eventually } from './backing-services.ts';
import { freePort } from './object-storage.ts';

const NGINX = { name: 'nginx', version: '1.31.1', programs: ['nginx'] };
const MANUAL = join(import.meta.dirname, '../../../docs/reference/dashboard.md');

/** nginx on loopback, with the manual's configuration. `values` maps that text's placeholders to their values. */
export async function startProxy(values) {
  await install([NGINX], 'the test of the dashboard behind a proxy needs it.');
  const { dir, remove } = await credentials('https://127.0.0.1');
  const port = await freePort('127.0.0.1');
  const [, example] = /```nginx\n(.*?)```/s.exec(readFileSync(MANUAL, 'utf8'));
  const own = { 'listen 443': `listen 127.0.0.1:${port}`, '/etc/nginx': dir, ...values };
  const http = Object.entries(own).reduce((text, [from, to]) => text.replaceAll(from, to), example);
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${dir}/${kind};`);
  const main = `daemon off; master_process off; user ${userInfo().username}; pid ${dir}/pid; events {}`;
  writeFileSync(join(dir, 'nginx.conf'), `${main} http { access_log off; ${paths.join(' ')} ${http} }`);
  const args = ['-e', join(dir, 'errors'), '-c', join(dir, 'nginx.conf')];
  const child = spawn(join(binOf(NGINX), 'nginx'), args, { stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(child, 'exit');
  await eventually(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.destroy();
  });
  return {
    url: `https://127.0.0.1:${port}`,
    /** Each has their name as their password. */
    admit: (...names) => writeFileSync(join(dir, 'people'), names.map((name) => `${name}:{PLAIN}${name}\n`).join('')),
    async stop() {
      child.kill();
      await exited;
      remove();
    },
  };
}
