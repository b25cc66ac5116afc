import { forwarderSecretName } from '../../../lib/api/names.ts';
import { formatMemberList, type MemberList } from '../../../lib/etcd/member-list.ts';
import type { Secret } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { votersIn } from '../../model/etcd.ts';
import { bootListOf, listInRole, listInSecret, newerList } from '../../model/forwarder.ts';
import { find } from '../../model/objects.ts';
import { endpointAt, hasStableEndpoints, serverOf, type Etcd, type State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import * as query from '../cluster/queries.ts';
import { recordedEndpoints } from '../cluster/record.ts';
import type { Findings } from './checks.ts';

/** Invariants 4, 5 and 9 with `endpointMode: Stable`. */

export const listSecretIn = (state: State): Secret | undefined => find(state, SECRETS, forwarderSecretName(KEY.name));
export const storedList = (state: State): MemberList | undefined => listInSecret(listSecretIn(state));

/** Invariant 4: whatever leads an API server to this member now, or could later without Quorate doing anything. */
export function forwardersThatMayUse(state: State, etcd: Etcd, endpoint: string): string[] {
  const mayLead = (list: MemberList | undefined): boolean =>
    list !== undefined && [list, newerList(etcd, list)].some((each) => each?.voters.includes(endpoint));
  const machines = query.machinesOf(state, 'cp').flatMap((machine) => {
    const { name } = machine.metadata;
    const server = serverOf(state, name);
    // A Machine that has had a server gets no other.
    if (!server) return machine.spec.providerID === undefined && mayLead(bootListOf(state, machine)) ? name : [];
    return server.forwarder?.uses.includes(endpoint) || mayLead(server.forwarder?.list) ? name : [];
  });
  const nextWould = hasStableEndpoints(query.specEndpoints(state)) && mayLead(storedList(state));
  return nextWould ? [...machines, 'the list for new machines'] : machines;
}

/** Invariant 5, for the list that new machines boot with. */
export function* checkStoredList(before: State, after: State): Findings {
  const [old, list] = [storedList(before), storedList(after)];
  if (!list || list === old) return;
  if (old && list.number <= old.number) yield ['lists-advance', `list ${old.number} was replaced by ${list.number}`];
  if (list.voters.join() === old?.voters.join() && list.clusterId === old.clusterId) return;
  const etcd = after.etcds.find(({ id }) => id === list.clusterId);
  // The published endpoints were checked when they were written, and a member may have changed its address since.
  const published = recordedEndpoints(after);
  const voters = (etcd ? votersIn(etcd) : []).map(({ address }) => endpointAt(address));
  // A list without a cluster ID is for a first member, which Quorate has not reached yet.
  const first = query.serversOf(after, 'etcd').filter(({ starts }) => starts === 'new');
  const allowed =
    list.clusterId === undefined
      ? first.map(({ address }) => endpointAt(address))
      : [...voters, ...(published.some((url) => voters.includes(url)) || voters.length === 1 ? published : [])];
  if (list.voters.some((url) => !allowed.includes(url)))
    yield ['listed-voters', `${list.voters.join()} were listed, and the voters are ${voters.join()}`];
}

/** Invariant 9: the first way in which the forwarders differ from these members. */
export function inForwarders(state: State, { roles = [] }: Etcd, endpoints: string): string | undefined {
  const list = storedList(state);
  if (list?.voters.join() !== endpoints) return `the Secret lists ${list?.voters.join()}`;
  const behind = query
    .serversOf(state, 'cp')
    .find(({ forwarder }) => forwarder?.uses.join() !== endpoints || forwarder.list.voters.join() !== endpoints);
  if (behind) return `the forwarder of ${behind.machine} does not lead to the members`;
  const old = roles.map(listInRole).find((each) => each && formatMemberList(each) !== formatMemberList(list));
  if (old) return `etcd still has list ${old.number}`;
  const [named] = query.objectOf(state, 'etcd')?.status?.unacknowledgedMachines ?? [];
  return named && `status says that ${named} has not acknowledged the list`;
}
