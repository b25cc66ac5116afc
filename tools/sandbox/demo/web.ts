import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConstantBackoff, handleWhen, retry } from 'cockatiel';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { explain, UserError } from '../../../lib/process/errors.ts';
import type { SandboxCluster } from './cluster.ts';

/** A worker node with a Pod behind a Service, which only real machines can run. */

export interface WebReport {
  answers: number;
  failures: string[];
  /** Each container that the Pod had, as `POD CONTAINER_ID`. There is one unless it was restarted or replaced. */
  containers: string[];
}

const EXAMPLES = new URL('../../../deploy/examples/real-machines/', import.meta.url);
const NODE_PORT = 30_080;
const INTERVAL_MS = 250;
const ANSWER_DEADLINE_MS = 5000;
const START_DEADLINE_MS = 5 * 60_000;

/** Returns the Service's URL, once the Pod answers there. */
export async function startWeb(cluster: SandboxCluster, version: string): Promise<string> {
  const example = (file: string): string => readFileSync(new URL(file, EXAMPLES), 'utf8');
  const worker = example('worker.yaml')
    .replaceAll(': demo', `: ${cluster.key.name}`)
    .replace(/(?<=version: ).*/, version);
  await cluster.kubectl(['apply', '-f', '-'], worker);
  await cluster.workloadKubectl(['apply', '-f', '-'], example('workload/web.yaml'));
  const deadline = Date.now() + START_DEADLINE_MS;
  const isInTime = (): boolean => Date.now() <= deadline;
  return retry(handleWhen(isInTime), { backoff: new ConstantBackoff(1000) })
    .execute(async () => {
      const machine = await cluster.kube.get(MACHINES, { ...cluster.key, name: `${cluster.key.name}-worker` });
      const address = machine?.status?.addresses?.[0]?.address;
      if (address === undefined) throw new Error('the worker node has not booted');
      const url = `http://${address}:${NODE_PORT}`;
      await ask(url);
      return url;
    })
    .catch((error: unknown) => Promise.reject(new UserError(`The Pod never answered: ${explain(error)}`)));
}

/** Asks the Service again and again, each time on a new connection. Returns a function that stops asking. */
export async function watchWeb(cluster: SandboxCluster, url: string): Promise<() => Promise<WebReport>> {
  const before = await containers(cluster);
  const failures: string[] = [];
  let answers = 0;
  const stop = new AbortController();
  const asking = (async (): Promise<void> => {
    while (!stop.signal.aborted) {
      await ask(url).then(
        () => (answers += 1),
        (error: unknown) => failures.push(explain(error)),
      );
      await sleep(INTERVAL_MS);
    }
  })();
  return async () => {
    stop.abort();
    await asking;
    return { answers, failures, containers: [...new Set([...before, ...(await containers(cluster))])] };
  };
}

export function webProblemsIn({ answers, failures, containers }: WebReport): string[] {
  return [
    ...(answers === 0 ? ['The Pod gave no answer.'] : []),
    ...(failures.length > 0 ? [`The Pod failed to answer ${failures.length} times: ${failures[0]}.`] : []),
    ...(containers.length === 1 ? [] : [`The Pod was restarted or replaced: ${containers.join(', ')}.`]),
  ];
}

async function ask(url: string): Promise<void> {
  const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_DEADLINE_MS) });
  if (!(await response.text()).startsWith('web-')) throw new Error(`${url} answered ${response.status}`);
}

async function containers(cluster: SandboxCluster): Promise<string[]> {
  const each = '{range .items[*]}{.metadata.name} {.status.containerStatuses[*].containerID}{"\\n"}{end}';
  const lines = await cluster.workloadKubectl(['get', 'pods', '--selector=app=web', `--output=jsonpath=${each}`]);
  return lines.split('\n').filter(Boolean);
}
