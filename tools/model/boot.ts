import { KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { applyConfiguration, parseClusterConfiguration } from '../../lib/kubeadm/cluster-configuration.ts';
import { fieldsOf, toYaml } from '../../lib/kubeadm/format.ts';
import { REPORT_FILE, START_FILE, START_WORD } from '../../lib/kubeadm/restore-trial.ts';
import { memoizeBy } from '../../lib/cache/memoize.ts';
import { ADDONS } from '../../functions/observe/addons.ts';
import { KUBEADM_CONFIG } from '../../functions/observe/workload.ts';
import { create } from './api-server.ts';
import { addLearner, memberOn, promote, reach, serves, SETTLING_MS, startCluster, startLearner } from './etcd.ts';
import { changeEtcd, hasMovedPeer, isRunning, votersIn, type Contact } from './etcd.ts';
import { certificateAction } from './member-certificate.ts';
import { amend, find } from './objects.ts';
import {
  changeServer,
  hasExpired,
  serverAt,
  serverOf,
  type Action,
  type Transition,
  type Server,
  type State,
} from './state.ts';
import { fetchSnapshot } from './storage.ts';
import { isApiUp, registerNode, etcdBehind } from './workload.ts';

/** What a server does with its bootstrap data. It carries on until it is destroyed, whatever happens to its Machine. */

export function bootTransitions(state: State, transitions: Transition[]): void {
  for (const server of state.servers) {
    if (server.outage === 'power' || server.outage === 'peers' || server.flaw === 'fails' || server.flaw === 'hangs')
      continue;
    const action = server.role === 'etcd' ? etcdScript(state, server) : kubeadmScript(state, server);
    if (action) transitions.push({ name: `${server.machine} ${action[0]}`, ms: action[1], run: action[2] });
  }
}

function etcdScript(state: State, server: Server): Action | undefined {
  const snapshot = server.restoresFrom && fetchSnapshot(state, server.restoresFrom.sha256);
  if (!server.booted && server.restoresFrom && !snapshot) return failToFetch(state, server);
  if (!server.booted) return ['boots', 1000, () => boot(state, server)];
  if (server.outage === 'etcd') return undefined;
  const exchange = certificateAction(state, server);
  if (exchange || server.member || server.flaw === 'never-starts') return exchange;
  if (server.restoresFrom) return startFromSnapshot(state, server, server.restoresFrom);
  if (server.starts === 'new') return ['starts a new etcd cluster', 100, () => startCluster(state, server)];
  if (server.bootCertificate !== undefined && server.certificate === undefined) return undefined;
  const contact = server.endpoints?.map((endpoint) => reach(state, endpoint)).find(serves);
  return contact && !hasExpired(state, serverAt(state, contact.self.address))
    ? startAsLearner(contact, server)
    : undefined;
}

function boot(state: State, server: Server): void {
  const bootCertificate = find(state, MACHINES, server.machine)?.metadata.annotations?.[ANNOTATION.bootCertificate];
  changeServer(state, server, { booted: true, bootCertificate });
}

function startFromSnapshot(state: State, server: Server, from: NonNullable<Server['restoresFrom']>): Action {
  const {
    revision = 0,
    nodes = [],
    roles,
  } = server.restored ?? state.bucket?.find(({ facts }) => facts.sha256 === from.sha256)?.snapshot ?? {};
  const data = { revision: revision + from.bump, restoredFrom: from.replaysTo ?? revision, unread: { nodes }, roles };
  return ['starts etcd from its snapshot', 100, () => startCluster(state, server, data)];
}

function trialScript(state: State, server: Server, from: NonNullable<Server['restoresFrom']>): Action | undefined {
  if (server.restored) {
    const mayStart =
      !state.provider.storageDown && state.objects?.[`${from.waitsIn}/${START_FILE}`] === btoa(START_WORD);
    return mayStart ? startFromSnapshot(state, server, from) : undefined;
  }
  const restored = fetchSnapshot(state, from.sha256);
  if (!restored) return failToFetch(state, server);
  const report = (): void => {
    changeServer(state, server, { restored });
    state.objects = { ...state.objects, [`${from.waitsIn}/${REPORT_FILE}`]: btoa('restored') };
  };
  return ['restores its snapshot and waits', 1000, report];
}

const failToFetch = (state: State, server: Server): Action => [
  'fails to fetch its snapshot',
  1000,
  () => changeServer(state, server, { flaw: 'fails' }),
];

function startAsLearner({ state, etcd }: Contact, server: Server): Action | undefined {
  const learner = etcd.members.find(({ address, name }) => address === server.address && name === '');
  return learner && ['starts its learner', 300, () => startLearner(state, server, etcd, learner)];
}

function kubeadmScript(state: State, server: Server): Action | undefined {
  if (server.booted) return undefined;
  if (!server.endpoints) {
    return isApiUp(state) ? ['reads kubeadm-config', 1000, () => readConfiguration(state, server)] : undefined;
  }
  if (server.endpoints.length === 0 && memberOn(state, server)?.self.learner !== false) {
    return stackedMember(state, server);
  }
  if (server.flaw !== undefined) return undefined;
  if (!server.runsApi) return ['starts its API server', 500, () => changeServer(state, server, { runsApi: true })];
  return etcdBehind(state, server) && ['finishes kubeadm', 100, () => finishKubeadm(state, server)];
}

function stackedMember(state: State, server: Server): Action | undefined {
  if (server.outage === 'etcd') return undefined;
  const from = server.restoresFrom;
  if (from?.waitsIn && !server.member) return trialScript(state, server, from);
  if (from && !server.member)
    return fetchSnapshot(state, from.sha256) ? startFromSnapshot(state, server, from) : failToFetch(state, server);
  if (server.starts === 'new') {
    const start = (): void => {
      Object.assign(state, { workload: {}, nodes: [] });
      startCluster(state, server);
    };
    return server.member ? undefined : ['starts a new etcd cluster', 1000, start];
  }
  const voter = state.servers.map((other) => etcdBehind(state, other)).find(serves);
  if (!voter) return undefined;
  const { etcd } = voter;
  const own = etcd.members.find(({ address }) => address === server.address);
  if (server.member) {
    const ready = own?.id === server.member.id && own.caughtUp;
    return ready ? ['promotes its learner', 200, () => promote(voter, own.id)] : undefined;
  }
  if (own) return server.flaw === 'never-starts' ? undefined : startAsLearner(voter, server);
  const refused = etcd.members.some((member) => member.learner || !isRunning(state, member));
  if (refused || hasMovedPeer(voter) || server.askedToJoin) return undefined;
  const settledAt = Math.max(...votersIn(etcd).map(({ since }) => since + SETTLING_MS));
  if (state.now < settledAt) return ['waits for etcd to settle', settledAt - state.now, () => {}];
  const add = (): void => {
    addLearner(voter, `https://${server.address}:2380`);
    changeServer(state, server, { askedToJoin: true });
  };
  return ['adds its learner', 200, add];
}

export const settingsIn = memoizeBy(String, (text: string): { version: string; endpoints: string[] } => {
  const fields = parseClusterConfiguration(text);
  const endpoints = fieldsOf(fieldsOf(fields['etcd'])['external'])['endpoints'] ?? [];
  return { version: String(fields['kubernetesVersion']), endpoints: endpoints as string[] };
});

export function kubeadmConfigIn(state: State): string | undefined {
  return find(state, CONFIG_MAPS, KUBEADM_CONFIG.name, 'workload')?.data?.['ClusterConfiguration'];
}

function readConfiguration(state: State, server: Server): void {
  const text = kubeadmConfigIn(state);
  changeServer(state, server, text === undefined ? { flaw: 'fails' } : settingsIn(text));
  if (state.provider.registersEarly) registerNode(state, server);
}

function finishKubeadm(state: State, server: Server): void {
  const etcd = etcdBehind(state, server)?.etcd;
  if (etcd?.unread) {
    state.nodes = etcd.unread.nodes;
    changeEtcd(state, etcd, { unread: undefined });
  }
  registerNode(state, server);
  changeServer(state, server, { booted: true });
  if (server.starts === 'new') uploadConfiguration(state, serverOf(state, server.machine) ?? server);
}

const render = memoizeBy(String, (wanted: string) => {
  return toYaml(applyConfiguration({ kind: 'ClusterConfiguration' }, JSON.parse(wanted)));
});

export function configurationFor(version: string | undefined, endpoints: readonly string[] = []): string {
  const configuration = endpoints.length > 0 ? { etcd: { external: { endpoints } } } : {};
  return render(JSON.stringify({ version, configuration }));
}

function uploadConfiguration(state: State, { machine, version, endpoints }: Server): void {
  const isQuorates = find(state, MACHINES, machine)?.spec.bootstrap.dataSecretName !== undefined;
  const given = isQuorates ? undefined : find(state, KUBEADM_CONFIGS, machine)?.spec?.clusterConfiguration;
  const text = given ? render(JSON.stringify({ version, configuration: given })) : configurationFor(version, endpoints);
  const data = { ClusterConfiguration: text };
  const existing = find(state, CONFIG_MAPS, KUBEADM_CONFIG.name, 'workload');
  if (existing) {
    // Only a KubeadmConfig overwrites an existing kubeadm-config. Quorate's own bootstrap data does not.
    if (given) amend(state, existing, { data }, 'workload');
    return;
  }
  create(state, CONFIG_MAPS, { metadata: KUBEADM_CONFIG, data }, 'workload');
  const containers = [{ name: 'kube-proxy', image: `registry.k8s.io/kube-proxy:${version}` }];
  const proxy = { metadata: { name: 'kube-proxy' }, spec: { template: { spec: { containers } } } };
  create(state, ADDONS['kube-proxy'], proxy, 'workload');
}
