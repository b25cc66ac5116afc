import { follow } from '../../../lib/kube/follow.ts';
import type { Event } from '../../../lib/kube/objects.ts';
import { EVENTS } from '../../../lib/kube/resources.ts';
import { SandboxCluster } from './cluster.ts';
import { exampleAt, faultsIn, measure, SETTLE_TIMEOUT_MS, summarize } from './upgrade.ts';
import type { Versions } from './versions.ts';

export interface DemoOptions {
  /** A sandbox that is up. */
  dir: string;
  from: Versions;
  to: Versions;
  print: (line: string) => void;
  signal: AbortSignal;
}

/** Creates the example cluster and upgrades it under writes. Gives what went wrong, if anything did. */
export async function runDemo({ dir, from, to, print, signal }: DemoOptions): Promise<string[]> {
  const cluster = new SandboxCluster(dir, { namespace: 'default', name: 'demo' });
  let started = performance.now();
  const apply = async (versions: Versions): Promise<void> => {
    started = performance.now();
    await cluster.kubectl(['apply', '-f', '-'], exampleAt(versions));
    await cluster.untilSettled(SETTLE_TIMEOUT_MS, signal);
  };
  const stopShowing = showSteps(cluster, ({ involvedObject, message }) => {
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    print(`  ${seconds.padStart(5)} s  ${involvedObject.kind.padEnd(12)}  ${message}`);
  });
  try {
    print(`\nCreating deploy/examples/external-etcd.yaml with etcd ${from.etcd} and Kubernetes ${from.kubernetes}`);
    await apply(from);
    print(`\nUpgrading to etcd ${to.etcd} and Kubernetes ${to.kubernetes}, while a client writes`);
    const report = await measure(cluster, () => apply(to));
    print(`\nThe upgrade, as measured\n${summarize(report)}`);
    return faultsIn(report, to);
  } finally {
    await stopShowing();
  }
}

function showSteps({ kube, key }: SandboxCluster, show: (event: Event) => void): () => Promise<void> {
  const shown = new Set<string>();
  const onChange = (event: Event): void => {
    if (event.source?.component !== 'quorate' || shown.has(event.metadata.name)) return;
    shown.add(event.metadata.name);
    show(event);
  };
  const stop = new AbortController();
  const follower = { onList: (events: Event[]) => events.forEach(onChange), onChange, onDelete() {}, onError() {} };
  const following = follow(kube, EVENTS, { namespace: key.namespace }, follower, stop.signal);
  return () => {
    stop.abort();
    return following;
  };
}
