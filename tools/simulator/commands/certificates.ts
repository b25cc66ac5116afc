import assert from 'node:assert/strict';
import { z } from 'zod';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { roleName, type Message } from '../../../lib/etcd/messages.ts';
import { changeEtcd } from '../../model/etcd.ts';
import { bootKeyOf, modelCertificate, modelMessage, modelRequest, ownKeyOf } from '../../model/member-pki.ts';
import { amend } from '../../model/objects.ts';
import { changeServer, type Server } from '../../model/state.ts';
import { machineOf } from '../cluster/queries.ts';
import { tick } from '../engine/clock.ts';
import { command, Count, required, serverCommand } from './command.ts';

/** The commands about external members' own certificates. */

const PROBE_MS = 30_000;
const OTHER_KEY = 'key of an intruder';

const MESSAGES = {
  /** The machine's true request, once more. */
  'replayed-request': ({ machine }) => modelRequest(machine),
  /** It is for another key, and signed with the boot key from the machine's user data. */
  'stolen-request': ({ machine }) => modelRequest(machine, OTHER_KEY),
  /** It is signed with another machine's boot key. */
  'forged-request': ({ machine }) => modelRequest(machine, OTHER_KEY, bootKeyOf('another')),
  'stray-request': ({ machine }) => modelRequest(`${machine}-gone`),
  'malformed-request': ({ machine }) => ({ kind: 'request', name: machine, body: 'AAAA' }),
  'forged-certificate': ({ machine, address }) =>
    modelMessage(
      machine,
      modelCertificate({ publicKey: OTHER_KEY, hosts: [address], notBefore: 0, notAfter: 8e15, signer: 'another CA' }),
    ),
  /** It has expired, as one in a backup may have. */
  'old-certificate': ({ machine, address }) =>
    modelMessage(
      machine,
      modelCertificate({ publicKey: ownKeyOf(machine), hosts: [address], notBefore: 0, notAfter: 1 }),
    ),
} satisfies Record<string, (server: Server) => Message>;

export const MESSAGE_NAMES = Object.keys(MESSAGES) as (keyof typeof MESSAGES)[];

export const CERTIFICATE_EXPECTATIONS = {
  /** How many messages the newest etcd holds. */
  messages: command([Count], ({ state }, count) => assert.equal(state.etcds.at(-1)?.roles?.length ?? 0, count)),
};

export const CERTIFICATES = {
  /** Like `wait`, but it skips none of the reconciles with which a settled cluster is checked. */
  probe: command([Count], async (simulation, seconds) => {
    const { state } = simulation;
    const end = state.now + 1000 * seconds;
    while (state.now < end && !simulation.violation) await tick(simulation, Math.min(end, state.now + PROBE_MS));
  }),
  /** A client of the newest etcd leaves a message in this machine's name. */
  'leave-message': serverCommand([z.enum(MESSAGE_NAMES)], ({ state }, server, name) => {
    const etcd = required(server.role === 'etcd' && state.etcds.at(-1), 'there is no external etcd');
    changeEtcd(state, etcd, { roles: [...new Set(etcd.roles).add(roleName(MESSAGES[name](server)))].sort() });
  }),
  'stop-timer': serverCommand([], ({ state }, server) => {
    required(server.certificate, 'it has no timer');
    changeServer(state, server, { timerStopped: true });
  }),
  /** Turns a running member into one that an earlier release made: it was given the CA's key, and has no timer. */
  'from-release': serverCommand([], ({ state }, server) => {
    required(server.role === 'etcd' && server.member, 'it is no running member');
    const annotations = { [ANNOTATION.bootCertificate]: null, [ANNOTATION.memberKey]: null };
    amend(state, machineOf(state, server), { metadata: { annotations } });
    changeServer(state, server, { bootCertificate: undefined, certificate: undefined });
  }),
};
