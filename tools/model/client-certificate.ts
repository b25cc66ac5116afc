import { KUBEADM_CONFIGS, type Machine } from '../../lib/api/cluster-api.ts';
import { secretName } from '../../lib/api/names.ts';
import { X509Certificate } from 'node:crypto';
import { memoizeBy } from '../../lib/cache/memoize.ts';
import { messageIn, roleName } from '../../lib/etcd/messages.ts';
import { secretText } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { API_SERVERS, senderAt } from '../../lib/kubeadm/renew-etcd-client.ts';
import { leave } from './etcd-messages.ts';
import { find } from './objects.ts';
import { changeServer, type ClientCertificate, type Server, type State, type Transition } from './state.ts';
import { etcdBehind } from './workload.ts';

/** An API server's client certificate for external etcd, and the timer that renews it. */

const TIMER_MS = 150_000;

const parse = memoizeBy(String, (body: string): ClientCertificate | undefined => {
  try {
    const { publicKey, validToDate, raw } = new X509Certificate(
      body.includes('-') ? body : Buffer.from(body, 'base64'),
    );
    const key = publicKey.export({ format: 'der', type: 'spki' }).toString('base64');
    return { body: raw.toString('base64'), key, expiresAt: validToDate.getTime() };
  } catch {
    return undefined;
  }
});

/** What a new control-plane machine is given. */
export function clientSettingsOf(state: State, { spec }: Machine): Pick<Server, 'client' | 'renewsClient'> {
  const cert = secretText(find(state, SECRETS, secretName(spec.clusterName, 'apiserver-etcd-client')), 'tls.crt');
  if (cert === undefined) return {};
  const { configRef, dataSecretName } = spec.bootstrap;
  const commands =
    dataSecretName === undefined
      ? find(state, KUBEADM_CONFIGS, configRef?.name ?? '')?.spec?.preKubeadmCommands?.join()
      : secretText(find(state, SECRETS, dataSecretName), 'value');
  return { client: parse(cert), renewsClient: commands?.includes('renew-etcd-client') };
}

export function clientTransitions(state: State, transitions: Transition[]): void {
  if (!state.etcds.some(({ roles }) => roles?.length)) return;
  for (const server of state.servers) {
    const { client, renewsClient, machine, address } = server;
    const contact = client && renewsClient && client.expiresAt > state.now ? etcdBehind(state, server) : undefined;
    if (!client || !contact) continue;
    const { roles = [] } = contact.etcd;
    const offered = roles
      .map(messageIn)
      .flatMap((each) => (each?.name === API_SERVERS ? (parse(each.body) ?? []) : []));
    const later = offered.find(({ key, expiresAt }) => key === client.key && expiresAt > client.expiresAt);
    const answer = roleName({ kind: 'installed', name: senderAt(address), body: client.body });
    if (later) {
      const run = (): void => changeServer(state, server, { client: later });
      transitions.push({ name: `${machine} installs a client certificate`, ms: TIMER_MS, run });
    } else if (offered.some(({ body }) => body === client.body) && !roles.includes(answer)) {
      const run = (): void => leave(contact, answer);
      transitions.push({ name: `${machine} says that it has the client certificate`, ms: 100, run });
    }
  }
}
