import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { cacheDirectory } from '../../lib/setup/cache.js';
import { runTool } from '../../scripts/deploy/tools.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { sandboxProcesses } from '../../tools/sandbox/sandbox.ts';
import { eventually } from '../support/programs/backing-services.ts';
import { cleanUp, directory, freePort, ROOT, start } from './processes.ts';

// No Docker engine: each container is a plain process, run from a copy of the files that its image would hold.

const dockerfile = readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8');
const ports = {
  QUORATE_REDIS_PORT: `${await freePort()}`,
  QUORATE_WEBHOOK_PORT: `${await freePort()}`,
  QUORATE_DASHBOARD_PORT: `${await freePort()}`,
};
const config = (env) => runTool('docker-compose', ['-f', join(ROOT, 'docker-compose.yml'), 'config', '--format=json'], env);
afterAll(cleanUp);

function copiedBy(stage) {
  const text = dockerfile.split(/^FROM /m).find((part) => part.split('\n')[0].endsWith(` AS ${stage}`));
  const [base] = text.split(' ');
  const own = [...text.matchAll(/^COPY (?!--from)(.+) \S+$/gm)].flatMap(([, paths]) => paths.split(' '));
  return base.startsWith('$') ? own : [...copiedBy(base), ...own];
}

function image(stage) {
  const root = directory();
  for (const path of copiedBy(stage)) cpSync(join(ROOT, path), join(root, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  return root;
}

test('.dockerignore lets through just what the Dockerfile copies', () => {
  const [all, ...exceptions] = readFileSync(join(ROOT, '.dockerignore'), 'utf8').trim().split('\n');
  const copied = copiedBy('sandbox').map((path) => `!${path.replace(/^tools\/.*/, 'tools')}`);
  expect([all, ...exceptions]).toEqual(['*', ...new Set(copied)]);
  expect(readdirSync(join(image('sandbox'), 'tools'))).toEqual(['convert', 'doctor', 'model', 'plan', 'recover', 'sandbox']);
});

test("the operator's image has every command but the sandbox, and says where that is", async () => {
  const root = image('quorate');
  expect(readdirSync(join(root, 'tools'))).not.toContain('sandbox');
  const quorate = async (...args) => {
    const run = start([process.execPath, join(root, 'services/cli/main.ts'), ...args]);
    return [await run.ended, run.output()];
  };
  expect(await quorate('--help')).toEqual([0, expect.stringMatching(/worker[^]+status[^]+convert/)]);
  expect(await quorate('nonsense')).toEqual([1, expect.stringContaining('unknown command')]);
  for (const args of [[], ['--help'], ['up', '--dir', '/sandbox']]) {
    expect(await quorate('sandbox', ...args)).toEqual([1, expect.stringMatching(/^quorate: .+ has no sandbox\. .+\n$/)]);
  }
});

test('it is valid with nothing set, and nothing keeps the workers from being scaled', async () => {
  const { services } = JSON.parse(await config());
  expect(Object.keys(services)).toEqual(['dashboard', 'redis', 'sandbox', 'watcher', 'webhook', 'worker']);
  expect(Object.keys(services.worker).filter((key) => ['ports', 'container_name'].includes(key))).toEqual([]);
  expect(JSON.stringify(services.worker.environment)).not.toContain('PORT');
});

test('its commands and variables bring up services that make a cluster', async () => {
  const { services } = JSON.parse(await config({ ...ports, QUORATE_REDIS_PASSWORD: 'a "b" #c' }));
  const { tools } = await ensurePrograms();
  const volume = directory();
  const images = { sandbox: image('sandbox'), quorate: image('quorate') };
  const PATH = [dirname(process.execPath), dirname(tools.redisServer), process.env.PATH].join(':');
  const given = Object.entries(process.env).filter(([name]) => /^QUORATE_\w+_DIRS?$/.test(name));
  const host = { ...Object.fromEntries(given), PATH, HOME: homedir(), QUORATE_CACHE_DIR: cacheDirectory() };
  const entrypoint = JSON.parse(/^ENTRYPOINT (.+)$/m.exec(dockerfile)[1]);
  const run = (service, argv = [...(service.entrypoint ?? entrypoint), ...service.command]) => {
    const root = images[service.build?.target] ?? volume;
    const local = (text) => text.replace(/^\/sandbox/, volume).replace(/^\/opt\/quorate/, root).replaceAll('$$', '$');
    const env = Object.entries(service.environment ?? {}).map(([name, value]) => [name, local(value)]);
    return start(argv.map(local), { ...host, ...Object.fromEntries(env) }, root);
  };

  const sandbox = run(services.sandbox);
  run(services.redis);
  await sandbox.said('The sandbox is ready');
  expect(await run(services.sandbox, services.sandbox.healthcheck.test.slice(1)).ended).toBe(0);
  const names = ['dashboard', 'webhook', 'watcher', ...Array(services.worker.deploy.replicas).fill('worker')];
  const [dashboard] = await Promise.all(names.map((name) => run(services[name]).ready()));
  expect(dashboard.url).toBe(`http://127.0.0.1:${ports.QUORATE_DASHBOARD_PORT}`);
  expect((await fetch(`${dashboard.url}/queues/api/queues`)).status).toBe(200);

  const kubectl = (args, input?) => {
    const call = promisify(execFile)(tools.kubectl, args, { env: { HOME: volume, KUBECONFIG: join(volume, 'kubeconfig') } });
    call.child.stdin.end(input);
    return call;
  };
  const example = readFileSync(join(images.sandbox, 'deploy/examples/external-etcd.yaml'), 'utf8');
  await kubectl(['apply', '-f', '-'], example.replaceAll('replicas: 3', 'replicas: 1'));
  await kubectl(['wait', '--for=condition=Settled', '--timeout=3m', 'controlplane/demo']);

  expect(await sandbox.stop('SIGTERM')).toBe(0);
  await eventually(() => expect(sandboxProcesses(volume)).toEqual([]));
});
