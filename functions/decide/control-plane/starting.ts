import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { namesControlPlane } from '../../observe/owners.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { climb } from '../shared/climb.ts';
import { recordFacts } from '../shared/facts.ts';
import { create } from '../shared/placement.ts';
import { describeTrouble, needsRepair, repair, watchOver } from '../shared/repair.ts';
import type { Host } from '../shared/roster.ts';
import { derivedSecret, givenSecret, rootSecret } from '../shared/secrets.ts';
import { copyEndpoints, etcdNotServing, isUpgrading } from './handshake.ts';
import { isKnownDown, type ControlPlaneRoster } from './roster.ts';

export function unclaimed({ world, owner }: ControlPlaneRoster): Wait | undefined {
  if (namesControlPlane(world.cluster) === owner.metadata.name) return undefined;
  return wait('ClusterNotFound', 'No Cluster names this ControlPlane in its spec.controlPlaneRef.');
}

export function waitForEndpoint({ world: { cluster, key } }: ControlPlaneRoster): Wait | undefined {
  const { host, port } = cluster?.spec?.controlPlaneEndpoint ?? {};
  if (host && port) return undefined;
  return wait('WaitingForInfrastructure', `Cluster ${key.name} has no spec.controlPlaneEndpoint yet.`);
}

export function rememberControlPlane(roster: ControlPlaneRoster): Verdict {
  const { world, initialized, mode } = roster;
  const seen = mode === 'stacked' && initialized && world.membership.quorate ? world.membership.clusterId : undefined;
  return recordFacts(roster, { initialized, clusterId: world.record.controlPlane.clusterId ?? seen });
}

export function secrets(roster: ControlPlaneRoster): Verdict {
  const inUse = roster.initialized || roster.hosts.length > 0;
  return (
    rootSecret(roster, 'ca', inUse) ??
    rootSecret(roster, 'sa', inUse) ??
    rootSecret(roster, 'proxy', inUse) ??
    followAuthority(roster) ??
    derivedSecret(roster, 'kubeconfig') ??
    etcdSecrets(roster, inUse)
  );
}

/** The CA can be lost or replaced before it is used. Later, the kubeconfig that works is the one to keep. */
function followAuthority({ world, initialized }: ControlPlaneRoster): Verdict {
  const { ours, foreign } = world.secrets.kubeconfig ?? {};
  if (!ours || !foreign) return undefined;
  if (!initialized) return { step: 'issue-secret', purpose: 'kubeconfig' };
  const [ca, kubeconfig] = [secretName(world.key.name, 'ca'), secretName(world.key.name, 'kubeconfig')];
  const remedy = `Put back the CA that the API servers have. If they have this one, delete ${kubeconfig}.`;
  return wait('SecretInvalid', `The Secret ${ca} does not hold the CA that signed ${kubeconfig}. ${remedy}`);
}

function etcdSecrets(roster: ControlPlaneRoster, inUse: boolean): Verdict {
  const { world, owner, mode, blind } = roster;
  if (mode === 'managed') return undefined;
  if (mode === 'unmanaged') {
    const remedy = "With someone else's etcd, it is yours to supply.";
    return givenSecret(roster, 'etcd', remedy) ?? givenSecret(roster, 'apiserver-etcd-client', remedy);
  }
  if (!blind) return givenSecret(roster, 'etcd', "It must hold the certificate and the key of etcd's CA.");
  if (world.workload.reachable && world.workload.publishesEtcdAuthority) return { step: 'fetch-etcd-authority' };
  const ours = !inUse && owner.spec.stackedEtcd?.certificateAuthority !== 'Workload';
  return ours ? { step: 'issue-secret', purpose: 'etcd' } : undefined;
}

/** A managed etcd issues these. Only a new machine needs them, so their loss holds up nothing else. */
export function awaitEtcdSecrets({ world, owner, mode }: ControlPlaneRoster): Wait | undefined {
  const isUnusable = (purpose: SecretPurpose): boolean =>
    world.secrets[purpose] === undefined || world.secrets[purpose].fault !== undefined;
  const purpose = mode === 'managed' && (['etcd', 'apiserver-etcd-client'] as const).find(isUnusable);
  if (!purpose) return undefined;
  const [name, issuer] = [secretName(world.key.name, purpose), owner.spec.etcdClusterRef?.name];
  return wait(
    'WaitingForEtcd',
    `A new machine needs the Secret ${name}, which EtcdCluster ${issuer} has yet to issue.`,
  );
}

export function createServer(roster: ControlPlaneRoster, start: 'init' | 'reinit' | 'join'): Verdict {
  return (
    awaitEtcdSecrets(roster) ?? create(roster, (plan) => ({ step: 'create-control-plane-machine', ...plan, start }))
  );
}

/** The machine that runs `kubeadm init`: the first ever, or with external etcd the first after all have been lost. */
export function start(roster: ControlPlaneRoster): Verdict {
  const { world, hosts, initialized, mode } = roster;
  if (hosts.length === 0) return initialize(roster);
  if (initialized) return undefined;
  const giveUp = (host: Host): Verdict => {
    const { name: machine, uid } = host;
    if (host.deleting) return host.hooked ? { step: 'release-machine', machine } : undefined;
    // A stacked machine that has booted may serve out of Quorate's sight, and its etcd would go with it.
    const mayServe = mode === 'stacked' && host.providerId !== undefined;
    if (mayServe && !host.condemned && !(host.outdated && isKnownDown(world, host))) {
      const advice = 'It may hold an etcd cluster, so it stays. Delete its Machine to start again.';
      const overdue = host.dead || host.outdated;
      return overdue ? wait('MachineUnhealthy', `${describeTrouble(host)}. ${advice}`, 2000) : undefined;
    }
    if (host.outdated) return { step: 'delete-machine', machine, uid, because: 'it is outdated and never came up' };
    return needsRepair(host) ? repair(roster, host) : undefined;
  };
  const rungs = [() => hosts.map(giveUp), () => hosts.map((host) => watchOver(roster, host))];
  return (mode === 'managed' ? (etcdNotServing(roster) ?? copyEndpoints(roster)) : undefined) ?? climb(roster, rungs);
}

function initialize(roster: ControlPlaneRoster): Verdict {
  const { owner, initialized, mode } = roster;
  if (mode === 'stacked' && initialized) {
    const choices = 'Restore a snapshot by hand, or delete the Cluster and create it anew.';
    return wait('NoQuorum', `Every machine is gone, and stacked etcd with them. ${choices}`);
  }
  const first = mode === 'managed' ? (etcdNotServing(roster) ?? copyEndpoints(roster)) : undefined;
  if (first) return first;
  const noEndpoints = mode !== 'stacked' && specEndpoints(owner.spec).length === 0;
  if (noEndpoints || (isUpgrading(roster) && !initialized)) {
    return wait('WaitingForEtcd', 'The first machine waits for the endpoints of etcd.');
  }
  return createServer(roster, initialized ? 'reinit' : 'init');
}
