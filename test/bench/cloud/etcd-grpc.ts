import { fileURLToPath } from 'node:url';
import { buffer } from 'node:stream/consumers';
import protobuf from 'protobufjs';
import * as model from '../../../tools/model/etcd.ts';

/** etcd's gRPC, answered by the simulator's model of a member. */

const PROTO = fileURLToPath(new URL('../../../node_modules/etcd3/proto/rpc.proto', import.meta.url));
const root = protobuf.loadSync(PROTO).resolveAll();
const PREFIX_BYTES = 5;
const UNAVAILABLE = 14;

// An idle control plane still writes, mostly to renew its leases.
const sinceLongAgo = (perSecond) => Math.floor(((Date.now() - Date.UTC(2025, 0)) / 1000) * perSecond);
const ENTRIES_PER_SECOND = 6;
const REVISIONS_PER_SECOND = 5;

const toWire = (id) => BigInt(`0x${id ?? 0}`).toString();
const fromWire = (id) => BigInt(id.toString()).toString(16);

const METHODS = {
  Status(contact) {
    const { version, leader, learner, term, committedIndex, appliedIndex, sizeBytes, usedBytes } =
      model.status(contact);
    const added = sinceLongAgo(ENTRIES_PER_SECOND);
    const raft = { raftTerm: term, raftIndex: committedIndex + added, raftAppliedIndex: appliedIndex + added };
    return { version, leader: toWire(leader), isLearner: learner, dbSize: sizeBytes, dbSizeInUse: usedBytes, ...raft };
  },
  MemberList: (contact) => ({
    members: model.listMembers(contact).map(({ id, name, peerUrls, clientUrls, learner }) => ({
      ID: toWire(id),
      name,
      peerURLs: peerUrls,
      clientURLs: clientUrls,
      isLearner: learner,
    })),
  }),
  Range: model.proveQuorum,
  Alarm: model.proveQuorum,
  MemberRemove: (contact, { ID }) => model.removeMember(contact, fromWire(ID)),
  MoveLeader: (contact, { targetID }) => model.moveLeader(contact, fromWire(targetID)),
};

/** `contact` is the member, if it still runs. */
export async function serveEtcdCall(contact, stream, headers) {
  const [, service, name] = headers[':path'].split('/');
  const head = { ':status': 200, 'content-type': 'application/grpc' };
  try {
    const { resolvedRequestType: request, resolvedResponseType: response } = root.lookupService(service).methods[name];
    const argument = request.decode((await buffer(stream.iterator({ destroyOnReturn: false }))).subarray(PREFIX_BYTES));
    const member = contact();
    if (!member) throw new Error('server stopped');
    const revision = sinceLongAgo(REVISIONS_PER_SECOND);
    const header = { clusterId: toWire(member.etcd.id), memberId: toWire(member.self.id), revision };
    const message = response.encode(response.fromObject({ header, ...METHODS[name](member, argument) })).finish();
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(message.length, 1);
    stream.respond(head, { waitForTrailers: true });
    stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).end(Buffer.concat([prefix, message]));
  } catch ({ message }) {
    const refusal = { 'grpc-status': UNAVAILABLE, 'grpc-message': message.replace(/^(etcdserver: )?/, 'etcdserver: ') };
    if (!stream.destroyed) stream.respond({ ...head, ...refusal }, { endStream: true });
  }
}
