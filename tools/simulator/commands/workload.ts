import assert from 'node:assert/strict';
import { z } from 'zod';
import { AGGREGATION_CAS, AGGREGATION_ENTRIES, CLUSTER_INFO } from '../../../functions/observe/cluster-info.ts';
import { ROOT_CA } from '../../../functions/observe/key-users.ts';
import { keyPairIn } from '../../../functions/observe/secrets.ts';
import { KUBEADM_CONFIGS } from '../../../lib/api/cluster-api.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { SKIP_WAIT_ANNOTATION } from '../../../lib/api/rotation.ts';
import { caCertIn } from '../../../lib/kube/config.ts';
import { ownerReference, type ConfigMap } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, PODS } from '../../../lib/kube/resources.ts';
import { caCertHashesOf } from '../../../lib/kubeadm/node-configuration.ts';
import { publicBlocksIn } from '../../../lib/pki/pem.ts';
import { create } from '../../model/api-server.ts';
import { amend, find, remove, store } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { isApiUp } from '../../model/workload.ts';
import { KEY } from '../cluster/manifests.ts';
import { secretFor } from '../cluster/queries.ts';
import { recreate, WORKLOAD_PARTS } from '../engine/workload.ts';
import { command, Count, required } from './command.ts';
import { ownerOf } from './edits.ts';

/** The commands about what depends on the cluster's keys inside the workload cluster. */

const certificatesOf = (state: State, key: 'ca' | 'proxy'): string => keyPairIn(secretFor(state, key)).cert;
const dataOf = (state: State, name: string): ConfigMap['data'] => find(state, CONFIG_MAPS, name, 'workload')?.data;

function put(state: State, metadata: ConfigMap['metadata'], data: ConfigMap['data']): void {
  store<ConfigMap>(state, { apiVersion: 'v1', kind: CONFIG_MAPS.kind, metadata, data }, 'workload');
}

export const WORKLOAD_EXPECTATIONS = {
  /** How many CAs joining machines are given, and how many aggregated API servers are. */
  'published-cas': command([Count, Count], ({ state }, ...counts) => {
    const info = caCertIn(dataOf(state, CLUSTER_INFO.name)?.['kubeconfig'] ?? '');
    const aggregation = Object.values(dataOf(state, AGGREGATION_CAS.name) ?? {}).join('');
    assert.deepEqual([publicBlocksIn(info).length, publicBlocksIn(aggregation).length], counts);
  }),
};

export const WORKLOAD = {
  /** Adds a worker node, a Pod and a token Secret, and the ConfigMaps in which a real cluster has its CAs. */
  'add-workload': command([], (simulation) => {
    const { state } = simulation;
    required(isApiUp(state) && secretFor(state, 'ca'), 'the API is down');
    const [ca, proxy] = [certificatesOf(state, 'ca'), certificatesOf(state, 'proxy')];
    put(state, CLUSTER_INFO, { kubeconfig: `certificate-authority-data: ${btoa(ca)}` });
    put(state, AGGREGATION_CAS, { [AGGREGATION_ENTRIES.ca]: ca, [AGGREGATION_ENTRIES.proxy]: proxy });
    recreate(simulation, WORKLOAD_PARTS);
  }),
  recreate: command([z.enum(WORKLOAD_PARTS)], (simulation, part) => {
    required(isApiUp(simulation.state), 'the API is down');
    recreate(simulation, [part]);
  }),
  /** Starts a Pod on the newest control-plane node. Nothing brings it back after an eviction. */
  'add-control-plane-pod': command([], ({ state }) => {
    const spec = { nodeName: required(state.nodes.at(-1), 'there is no Node').name };
    create(state, PODS, { metadata: { namespace: 'kube-system', name: 'kube-proxy' }, spec }, 'workload');
  }),
  /** kube-controller-manager gives Pods the CAs that are in the Secret now. */
  'publish-root-ca': command([], ({ state }) =>
    put(state, { namespace: 'default', name: ROOT_CA }, { 'ca.crt': certificatesOf(state, 'ca') }),
  ),
  /** A MachinePool gets a new KubeadmConfig, which pins the CAs that are in the Secret now. */
  'configure-pool': command([], ({ state }) => {
    remove(state, find(state, KUBEADM_CONFIGS, 'pool'));
    const ownerReferences = [ownerReference(ownerOf(state, 'cluster'))];
    const metadata = { ...KEY, name: 'pool', labels: { [LABEL.clusterName]: KEY.name }, ownerReferences };
    const discovery = { bootstrapToken: { caCertHashes: caCertHashesOf(certificatesOf(state, 'ca')) } };
    create(state, KUBEADM_CONFIGS, { metadata, spec: { joinConfiguration: { discovery } } });
  }),
  /** As `quorate rotate --skip-workload`. What that breaks is no longer Quorate's fault. */
  'skip-workload': command([], (simulation) => {
    const { state, memory } = simulation;
    const controlPlane = ownerOf(state, 'cp');
    const time = controlPlane.status?.rotations?.findLast((each) => each.workloadCutoff)?.workloadCutoff;
    amend(state, controlPlane, {
      metadata: { annotations: { [SKIP_WAIT_ANNOTATION]: required(time, 'nothing waits') } },
    });
    simulation.memory = { ...memory, keyUsers: undefined };
  }),
};
