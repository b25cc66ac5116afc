import { gunzipSync } from 'node:zlib';
import { KUBEADM_CONFIGS, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { secretText, type AnyObject } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { clientSettingsOf } from './client-certificate.ts';
import { bootListOf, listSecretOf, startForwarder } from './forwarder.ts';
import { amend, find } from './objects.ts';
import { providerIdOf, type Flaw, type Server, type State } from './state.ts';
import { restoreOfScript, settingIn } from './storage.ts';
import { isApiUp } from './workload.ts';

/** The bootstrap and infrastructure providers. A server knows only what its bootstrap data says. */

type BootSettings = Pick<Server, 'role' | 'starts' | 'version' | 'endpoints' | 'restoresFrom'>;

export function infrastructureOf(state: State, { spec: { infrastructureRef } }: Machine): AnyObject | undefined {
  return find<AnyObject>(state, infrastructureRef, infrastructureRef.name);
}

/** The object on which the provider's addresses end up. */
export function addressHolder(state: State, machine: Machine): Machine | AnyObject | undefined {
  const hasNoNode = machine.metadata.labels?.[LABEL.etcdCluster] !== undefined;
  return state.provider.waitsForNodes && hasNoNode ? infrastructureOf(state, machine) : machine;
}

export const showsAddress = (state: State, machine: Machine): boolean =>
  addressHolder(state, machine)?.status?.addresses !== undefined;

export function showAddress(state: State, machine: Machine, address: string): void {
  const holder = addressHolder(state, machine);
  const spec = holder === machine ? { providerID: providerIdOf(machine.metadata.name) } : {};
  if (holder) amend(state, holder, { spec, status: { addresses: [{ type: 'InternalIP', address }] } });
}

export function canProvision(state: State, machine: Machine, cluster: Cluster): boolean {
  const { configRef, dataSecretName } = machine.spec.bootstrap;
  if (!infrastructureOf(state, machine)) return false;
  if (dataSecretName !== undefined) return find(state, SECRETS, dataSecretName) !== undefined;
  if (!configRef || !find(state, KUBEADM_CONFIGS, configRef.name)) return false;
  if (listSecretOf(state, machine) !== undefined && !bootListOf(state, machine)) return false;
  // A join needs a token from the workload's API. Before that, one machine at a time holds the right to initialise.
  return isInitialized(cluster) ? isApiUp(state) : !state.servers.some(({ role }) => role === 'cp');
}

export function provision(state: State, machine: Machine, cluster: Cluster): void {
  const infrastructure = infrastructureOf(state, machine);
  const { nextFlaw, ...provider } = state.provider;
  const list = bootListOf(state, machine);
  const server: Server = {
    machine: machine.metadata.name,
    address: nextAddress(state),
    template: infrastructure?.metadata.annotations?.[ANNOTATION.clonedFromName] ?? '',
    flaw: (infrastructure?.spec?.['flaw'] as Flaw | undefined) ?? nextFlaw,
    ...bootSettingsOf(state, machine, cluster),
    ...(LABEL.controlPlane in (machine.metadata.labels ?? {}) && clientSettingsOf(state, machine)),
    ...(list && { forwarder: startForwarder(list) }),
  };
  state.provider = { ...provider, made: provider.made + 1 };
  state.servers = [...state.servers, server];
}

const isInitialized = (cluster: Cluster): boolean => cluster.status?.initialization?.controlPlaneInitialized === true;

function bootSettingsOf(state: State, { spec: { bootstrap, version } }: Machine, cluster: Cluster): BootSettings {
  if (bootstrap.configRef && bootstrap.dataSecretName === undefined) {
    if (isInitialized(cluster)) return { role: 'cp', starts: 'join' };
    const { etcd } = find(state, KUBEADM_CONFIGS, bootstrap.configRef.name)?.spec?.clusterConfiguration ?? {};
    return { role: 'cp', starts: 'new', version, endpoints: etcd?.external?.endpoints ?? [] };
  }
  const data = secretText(find(state, SECRETS, bootstrap.dataSecretName ?? ''), 'value') ?? '';
  const endpointsIn = (text = ''): string[] => text.match(/https:\/\/[\d.]+:23(?:79|9\d)/g) ?? [];
  const setting = (name: string): string | undefined => settingIn(data, name);
  const start = setting('START');
  const script = settingIn(start === undefined ? stackedSettingsIn(data) : data, 'SCRIPT_SHA256');
  const restoresFrom = script === undefined ? undefined : restoreOfScript(state, script);
  if (start === undefined) return { role: 'cp', starts: 'new', version, endpoints: endpointsIn(data), restoresFrom };
  const starts = start === 'join' ? 'join' : 'new';
  return {
    role: 'etcd',
    starts,
    restoresFrom,
    version: setting('VERSION'),
    endpoints: endpointsIn(setting('ENDPOINTS')),
  };
}

/** A control-plane machine's settings are in its compressed script. */
function stackedSettingsIn(data: string): string {
  const packed = /restore-etcd\.sh\.gz\n(?:.*\n)*? +content: "?([\w+/=]+)/.exec(data)?.[1];
  return packed === undefined ? '' : gunzipSync(Buffer.from(packed, 'base64')).toString();
}

function nextAddress({ provider, servers }: State): string {
  const address = (index: number): string => `10.0.${Math.floor(index / 100)}.${100 + (index % 100)}`;
  let index = provider.reusesAddresses ? 1 : provider.made + 1;
  while (servers.some((server) => server.address === address(index))) index++;
  return address(index);
}
