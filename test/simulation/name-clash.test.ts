import { expect, test } from 'vitest';
import { find, insert } from '../../tools/model/objects.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { LABEL } from '../../lib/api/names.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { linesOf } from '../../tools/simulator/engine/simulation.ts';
import { serverFor } from '../../tools/simulator/cluster/queries.ts';
import { runWorker } from '../../tools/simulator/engine/worker.ts';

test("a machine whose name another cluster's Machine has is given up with all its parts, and the other Machine is left alone", async () => {
  const simulation = await given('etcd=1 cp=1');
  const { state } = simulation;
  const first = serverFor(state, 'etcd-1').machine;
  const next = first.replace(/1$/, '3');
  const { apiVersion, metadata, spec } = find(state, MACHINES, first);
  const { namespace } = metadata;
  const infrastructure = find(state, spec.infrastructureRef, first);
  insert(state, { ...infrastructure, metadata: { namespace, name: 'theirs' } });
  insert(state, {
    apiVersion,
    kind: MACHINES.kind,
    metadata: { namespace, name: next, labels: { [LABEL.clusterName]: 'other' }, annotations: {} },
    spec: { clusterName: 'other', bootstrap: {}, infrastructureRef: { ...spec.infrastructureRef, name: 'theirs' } },
  });
  const theirs = () => [find(state, MACHINES, next), find(state, infrastructure, 'theirs')];
  const before = theirs();

  await perform(simulation, 'set etcd template b');
  const isGivenUp = () => linesOf(simulation).some(({ step }) => step === 'abandon-machine');
  for (let tries = 0; tries < 20 && !isGivenUp(); tries++, state.now += 15_000) await runWorker(simulation);

  expect(isGivenUp()).toBe(true);
  expect(theirs()).toEqual(before);
  expect(find(state, SECRETS, `${next}-bootstrap`)).toBeUndefined();
  expect(find(state, infrastructure, next)).toBeUndefined();
});
