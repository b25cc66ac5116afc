import { CLUSTER_INFO } from '../../../functions/observe/cluster-info.ts';
import { TOKEN_TYPE } from '../../../functions/observe/key-users.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { caCertIn } from '../../../lib/kube/config.ts';
import { findCondition, type AnyObject } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, NODES, PODS, SECRETS, type Resource } from '../../../lib/kube/resources.ts';
import { publicKeyHashesIn } from '../../../lib/pki/keys.ts';
import { amend, find, store, timestamp } from '../../model/objects.ts';
import { isApiUp } from '../../model/workload.ts';
import { objectOf } from '../cluster/queries.ts';
import type { KeyUser } from '../invariants/memory.ts';
import { holderOf } from '../invariants/trust.ts';
import { note, type Simulation } from './simulation.ts';

/** A worker node, a Pod and a token Secret. Each keeps the keys that it got when a person last created it. */

export const WORKLOAD_PARTS = ['node', 'pod', 'token'] as const;
export type WorkloadPart = (typeof WORKLOAD_PARTS)[number];

export function recreate(simulation: Simulation, parts: readonly WorkloadPart[]): void {
  const { state, memory } = simulation;
  const servers = state.servers.filter(({ runsApi }) => runsApi);
  // Any of these machines may answer, or have the kube-controller-manager that leads.
  const signersOf = (key: 'ca' | 'sa'): string[] => servers.flatMap((each) => holderOf(each, key, memory).signer ?? []);
  const [first = [], ...rest] = servers.map((each) => holderOf(each, 'ca', memory).trusts);
  const rootCa = first.filter((ca) => rest.every((trusts) => trusts.includes(ca)));
  const info = find(state, CONFIG_MAPS, CLUSTER_INFO.name, 'workload')?.data?.['kubeconfig'];
  const published = info === undefined ? rootCa : publicKeyHashesIn(caCertIn(info));
  const kinds: Record<WorkloadPart, [Resource<AnyObject> | typeof NODES, object, KeyUser]> = {
    node: [NODES, {}, { trusts: published, signers: { ca: signersOf('ca') } }],
    pod: [PODS, { spec: { nodeName: 'node' } }, { trusts: rootCa, signers: { sa: signersOf('sa') } }],
    token: [SECRETS, { type: TOKEN_TYPE }, { signers: { sa: signersOf('sa') } }],
  };
  const creationTimestamp = timestamp(state);
  const keyUsers = { ...memory.keyUsers };
  for (const name of parts) {
    const [{ apiVersion, kind }, fields, user] = kinds[name];
    store(
      state,
      { apiVersion, kind, metadata: { namespace: 'default', name, creationTimestamp }, ...fields },
      'workload',
    );
    keyUsers[name] = user;
  }
  const machine = parts.includes('node') && find(state, MACHINES, 'worker');
  if (machine) amend(state, machine, { metadata: { creationTimestamp } });
  simulation.memory = { ...memory, keyUsers };
}

/** A person does what `Settled` asks for, and nothing more. A Pod goes with its node. */
export function followAdvice(simulation: Simulation): void {
  const { reason, message = '' } = findCondition(objectOf(simulation.state, 'cp'), 'Settled') ?? {};
  if (reason !== 'WaitingForWorkload' || !isApiUp(simulation.state)) return;
  const asked = { node: /worker machines/, pod: /worker machines|Pods: default\/pod/, token: /token Secrets/ };
  const parts = WORKLOAD_PARTS.filter((part) => asked[part].test(message));
  if (parts.length === 0) return;
  note(simulation, 'world', `a person recreates the workload's ${parts.join(', ')}`);
  recreate(simulation, parts);
  simulation.backoffMs = 0;
}
