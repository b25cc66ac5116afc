import { setTimeout as sleep } from 'node:timers/promises';
import { explain } from '../../../lib/process/errors.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';

export interface WriteReport {
  acknowledged: number;
  /** The longest that an acknowledged write took. */
  slowestMs: number;
  /** `at` is when it was sent, in epoch milliseconds. */
  failures: { at: number; error: string }[];
  /** The writes that were acknowledged, but were missing afterwards. */
  lost: string[];
}

const INTERVAL_MS = 100;
const LABEL = 'quorate.cluster.x-k8s.io/writer';

/**
 * Creates ConfigMaps through the load balancer, one after another, and never retries. Each takes a new connection, so
 * that every API server gets its share. Returns a function that stops writing and reads every write back.
 */
export function startWriter(kubeconfig: string): () => Promise<WriteReport> {
  const config = parseKubeConfig(kubeconfig);
  const client = new KubeClient(config, { agent: 'sandbox-writer' });
  const run = Date.now().toString(36);
  const acknowledged: string[] = [];
  const failures: WriteReport['failures'] = [];
  let slowestMs = 0;
  const stop = new AbortController();

  const writing = (async (): Promise<void> => {
    for (let number = 1; !stop.signal.aborted; number += 1) {
      const name = `write-${run}-${number}`;
      const from = Date.now();
      try {
        await client.create(CONFIG_MAPS, { metadata: { name, namespace: 'default', labels: { [LABEL]: run } } });
        acknowledged.push(name);
        slowestMs = Math.max(slowestMs, Date.now() - from);
      } catch (error) {
        failures.push({ at: from, error: explain(error) });
      }
      config.close();
      await sleep(INTERVAL_MS);
    }
  })();

  return async () => {
    stop.abort();
    await writing;
    const stored = await client
      .list(CONFIG_MAPS, { namespace: 'default', labelSelector: `${LABEL}=${run}` })
      .finally(() => config.close());
    const names = new Set(stored.map(({ metadata }) => metadata.name));
    const lost = acknowledged.filter((name) => !names.has(name));
    return { acknowledged: acknowledged.length, slowestMs, failures, lost };
  };
}
