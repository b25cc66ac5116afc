import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CRDS, resource } from '../../../lib/kube/resources.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { NAMESPACE, NODE_FLAGS, serviceKubeconfig } from '../../../tools/sandbox/management/operator.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { eventually, startRedis } from '../programs/backing-services.ts';
import { TestSandbox } from './test-sandbox.ts';

export const THIS_TREE = join(import.meta.dirname, '../../..');
const INSTALLED = /^(CustomResourceDefinition|ServiceAccount|\w*Role(Binding)?|\w+WebhookConfiguration)$/;
const ADDRESS = '127.0.0.1';

/** The CRDs and the plain manifests of the source in `tree`. */
export function manifestsOf(tree) {
  const crds = readdirSync(join(tree, 'deploy/crds')).map((name) => join('crds', name));
  return [...crds, 'manifests/quorate.yaml'].flatMap((file) =>
    parseAllDocuments(readFileSync(join(tree, 'deploy', file), 'utf8')).map((document) => document.toJS()),
  );
}

/**
 * A sandbox in which the test chooses Quorate's manifests, and starts each service from the source of its choice. The
 * services run as their ServiceAccounts. Everything ends with the test.
 */
export class Installation {
  sandbox = new TestSandbox();
  #redis;
  #kube;
  #webhookPort;
  #installed = manifestsOf(THIS_TREE).filter(({ kind }) => INSTALLED.test(kind));
  #services = [];

  async up() {
    const server = createServer().listen(0, ADDRESS);
    await once(server, 'listening');
    this.#webhookPort = server.address().port;
    onTestFinished(async ({ task }) => {
      await Promise.all(this.#services.map(({ stop }) => stop('SIGKILL')));
      await Promise.all([this.#redis?.remove(), this.sandbox.down({ keepFiles: task.result?.state === 'fail' })]);
    });
    await this.sandbox.up({ withOperator: false, outsideWebhookPort: this.#webhookPort });
    this.#redis = await startRedis();
    this.#kube = new KubeClient(loadKubeConfig(layout(this.sandbox.dir).kubeconfig));
    await new Promise((resolve) => server.close(resolve));
    return this;
  }

  /** Replaces the CRDs, rights and webhook rules, and deletes those that `manifests` lack. As with Helm, a CRD that it applied stays. */
  async apply(manifests) {
    const caBundle = readFileSync(join(layout(this.sandbox.dir).pki, 'ca.crt'), 'base64');
    const local = ({ clientConfig: { service }, ...webhook }) => ({
      ...webhook,
      clientConfig: { url: `https://${ADDRESS}:${this.#webhookPort}${service.path}`, caBundle },
    });
    const wanted = manifests.filter(({ kind }) => INSTALLED.test(kind));
    const kindOf = ({ apiVersion, kind }) => resource(apiVersion, kind);
    for (const object of wanted) {
      const draft = { ...object, webhooks: object.webhooks?.map(local) };
      await eventually(async () => {
        const { resourceVersion } = (await this.#kube.getMetadata(kindOf(object), object.metadata)) ?? {};
        const metadata = { ...object.metadata, resourceVersion };
        await this.#kube[resourceVersion ? 'replace' : 'create'](kindOf(object), { ...draft, metadata });
      });
    }
    const idOf = ({ kind, metadata }) => [kind, metadata.namespace, metadata.name].join();
    for (const object of this.#installed)
      if (!wanted.map(idOf).includes(idOf(object))) await this.#kube.delete(kindOf(object), object.metadata);
    this.#installed = wanted.filter(({ kind }) => kind !== CRDS.kind);
  }

  /** Resolves once the service is ready. Only one webhook can run at a time. */
  async start(tree, role, more = []) {
    const paths = layout(this.sandbox.dir);
    const pair = ['--tls-cert', join(paths.pki, 'webhook.crt'), '--tls-key', join(paths.pki, 'webhook.key')];
    const own = {
      webhook: ['--host', ADDRESS, '--port', `${this.#webhookPort}`, ...pair],
      watcher: ['--lease', `${NAMESPACE}/quorate-watcher`],
      worker: ['--probe-seconds', `${this.sandbox.probeSeconds}`],
    };
    const logFile = paths.log(`${this.#services.length}-${tree === THIS_TREE ? 'present' : 'earlier'}-${role}`);
    const output = openSync(logFile, 'w');
    const args = [role, '--kubeconfig', serviceKubeconfig(paths, role), ...own[role], ...more];
    const child = spawn(process.execPath, [...NODE_FLAGS, join(tree, 'services/cli/main.ts'), ...args], {
      env: { QUORATE_REDIS_URL: this.#redis.url },
      stdio: ['ignore', output, output],
    });
    closeSync(output);
    const ended = once(child, 'exit').then(([code]) => code);
    const text = () => readFileSync(logFile, 'utf8');
    const service = {
      /** Gives the exit status. */
      stop: (signal = 'SIGTERM') => (child.kill(signal), ended),
      lines: () => (text().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line)),
      /** The steps that it has finished. */
      steps: () => service.lines().flatMap(({ step, ms }) => (step && ms !== undefined ? step : [])),
    };
    this.#services.push(service);
    await eventually(() => expect(text()).toContain('"msg":"ready"'));
    return service;
  }

  /** The webhook, a watcher and a worker. */
  async startAll(tree, flags = {}) {
    const roles = ['webhook', 'watcher', 'worker'];
    const [webhook, watcher, worker] = await Promise.all(roles.map((role) => this.start(tree, role, flags[role])));
    return { webhook, watcher, worker };
  }
}
