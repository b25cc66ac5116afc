import assert from 'node:assert/strict';
import { z } from 'zod';
import { amend, remove } from '../../model/objects.ts';
import { addressIn, changeServer, endpointAt, serverAt, type Server, type State } from '../../model/state.ts';
import { objectOf, present, serverFor, shortName } from '../cluster/queries.ts';
import { listSecretIn } from '../invariants/forwarders.ts';
import { command, commandWithList, required, serverCommand } from './command.ts';

/** The forwarders of `endpointMode: Stable`. */

export function setForwarderStopped(state: State, server: Server, stopped: true | undefined): void {
  const forwarder = required(server.forwarder, 'it has no forwarder');
  required(forwarder.stopped !== stopped, `its forwarder ${stopped ? 'has stopped' : 'runs'} already`);
  changeServer(state, server, { forwarder: { ...forwarder, stopped } });
}

export const FORWARDERS = {
  /** The ports go on leading where they did. */
  'stop-forwarder': serverCommand([], ({ state }, server) => setForwarderStopped(state, server, true)),
  /** Every forwarder loses its rule for this member's own port, until it takes another list. */
  'lose-route': serverCommand([], ({ state }, { address }) => {
    for (const server of state.servers) {
      if (!server.forwarder) continue;
      const { [endpointAt(address)]: _, ...routes } = server.forwarder.list.routes;
      changeServer(state, server, { forwarder: { ...server.forwarder, list: { ...server.forwarder.list, routes } } });
    }
  }),
  'start-forwarder': serverCommand([], ({ state }, server) => setForwarderStopped(state, server, undefined)),
  'make-member-list-immutable': command([], ({ state }) =>
    amend(state, required(listSecretIn(state), 'there is no such Secret'), { immutable: true }),
  ),
  /** Unlike after `lose-secret`, nobody puts the Secret back. */
  'lose-member-list': command([], ({ state }) =>
    remove(state, required(listSecretIn(state), 'there is no such Secret')),
  ),
};

export const FORWARDER_EXPECTATIONS = {
  /** The stable endpoints of the first machine lead to the others. */
  forwards: commandWithList([z.string()], ({ state }, members, name) => {
    const { uses } = present(serverFor(state, name)?.forwarder, `the forwarder of ${name}`);
    const used = uses.map((url) => shortName(serverAt(state, addressIn(url))?.machine ?? 'nothing'));
    assert.deepEqual(used.sort(), members);
  }),
  /** How status says that Quorate reaches the members. */
  access: command([z.enum(['Direct', 'PortForward'])], ({ state }, access) =>
    assert.equal(objectOf(state, 'etcd')?.status?.access, access),
  ),
  /** The Machines that status names as not having acknowledged the list. */
  unacknowledged: commandWithList([], ({ state }, names) =>
    assert.deepEqual((objectOf(state, 'etcd')?.status?.unacknowledgedMachines ?? []).map(shortName), names),
  ),
};
