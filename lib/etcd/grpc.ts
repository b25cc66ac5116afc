import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';
import { createRequire } from 'node:module';
import { unescape } from 'node:querystring';
import { Transform } from 'node:stream';
import type * as etcd from 'etcd3';
import protobuf from 'protobufjs';

/**
 * etcd's methods as gRPC puts them on HTTP/2, from etcd3's definitions. etcd3's own client is not used, because with
 * grpc-js under it a call takes several times the CPU, and a worker makes hundreds each second.
 */

interface Methods {
  'Auth/RoleAdd': [etcd.IAuthRoleAddRequest, unknown];
  'Auth/RoleDelete': [etcd.IAuthRoleDeleteRequest, unknown];
  'Auth/RoleList': [object, etcd.IAuthRoleListResponse];
  'Cluster/MemberAdd': [etcd.IMemberAddRequest, unknown];
  'Cluster/MemberList': [etcd.IMemberListRequest, etcd.IMemberListResponse];
  'Cluster/MemberPromote': [etcd.IMemberPromoteRequest, unknown];
  'Cluster/MemberRemove': [etcd.IMemberRemoveRequest, unknown];
  'KV/Compact': [etcd.ICompactionRequest, unknown];
  'KV/Range': [etcd.IRangeRequest, etcd.IRangeResponse];
  'Lease/LeaseTimeToLive': [etcd.ILeaseTimeToLiveRequest, etcd.ILeaseTimeToLiveResponse];
  'Maintenance/Alarm': [etcd.IAlarmRequest, unknown];
  'Maintenance/Defragment': [object, unknown];
  'Maintenance/MoveLeader': [etcd.IMoveLeaderRequest, unknown];
  'Maintenance/Snapshot': [object, etcd.ISnapshotResponse];
  'Maintenance/Status': [object, etcd.IStatusResponse];
  'Watch/Watch': [etcd.IWatchRequest, etcd.IWatchResponse];
}

export type Method = keyof Methods;
export type RequestOf<M extends Method> = Methods[M][0];
export type ResponseOf<M extends Method> = Methods[M][1];

export interface HttpRequest {
  headers: OutgoingHttpHeaders;
  body?: Buffer;
  /** The request is a stream, which must not end with its body. */
  staysOpen?: boolean;
  /** Why a response with these headers and trailers is a failure, if it is one. */
  problemIn(headers: IncomingHttpHeaders): string | undefined;
}

// Each message follows a byte that says whether it is compressed, which Quorate never asks for, and four with its length.
const PREFIX_BYTES = 5;
// A 64-bit number would be rounded.
const AS_ETCD3_TYPES = { longs: String, enums: String, defaults: true };

const PROTO = createRequire(import.meta.url).resolve('etcd3/proto/rpc.proto');
const definitions = new Map<Method, protobuf.Method>();
let root: protobuf.Root | undefined;

function definitionOf(method: Method): protobuf.Method {
  if (!definitions.has(method)) {
    root ??= new protobuf.Root().loadSync(PROTO, { keepCase: true });
    const definition = root.lookup(`etcdserverpb.${method.replace('/', '.')}`) as protobuf.Method;
    definitions.set(method, definition.resolve() as protobuf.Method);
  }
  return definitions.get(method) as protobuf.Method;
}

export function encodeCall<M extends Method>(method: M, request: RequestOf<M>, timeoutMs?: number): HttpRequest {
  const { resolvedRequestType, requestStream } = definitionOf(method);
  const type = resolvedRequestType as protobuf.Type;
  const message = type.encode(type.fromObject(request)).finish();
  const body = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  body.writeUInt32BE(message.length, body.writeUInt8(0));
  body.set(message, PREFIX_BYTES);
  const headers = {
    ':method': 'POST',
    ':path': `/etcdserverpb.${method}`,
    'content-type': 'application/grpc',
    te: 'trailers',
    'grpc-timeout': timeoutMs && `${timeoutMs}m`,
  };
  return { headers, body, staysOpen: requestStream, problemIn };
}

function problemIn(headers: IncomingHttpHeaders): string | undefined {
  const { ':status': http, 'grpc-status': status, 'grpc-message': message } = headers;
  if (status === '0') return undefined;
  if (status === undefined) return `the member's answer has the HTTP status ${String(http)}, and no gRPC status`;
  return message ? unescape(String(message)) : `the member answers with the gRPC status ${String(status)}`;
}

/** Decodes a response that has one message. */
export function decodeResponse<M extends Method>(method: M, body: Buffer): ResponseOf<M> {
  if (body.length < PREFIX_BYTES || body.length !== PREFIX_BYTES + body.readUInt32BE(1))
    throw new Error(`the member's answer to ${method} is not one whole message`);
  const type = definitionOf(method).resolvedResponseType as protobuf.Type;
  return type.toObject(type.decode(body.subarray(PREFIX_BYTES)), AS_ETCD3_TYPES);
}

/** Turns a response's bytes into its messages, wherever the chunks are cut. It reads little ahead, as one may have MBs. */
export function messageDecoder(method: Method): Transform {
  let [pending, length, needed]: [Buffer[], number, number] = [[], 0, PREFIX_BYTES];
  return new Transform({
    readableObjectMode: true,
    readableHighWaterMark: 1,
    transform(chunk: Buffer, _, done) {
      pending.push(chunk);
      length += chunk.length;
      if (length < needed) return done();
      let rest = pending.length === 1 ? chunk : Buffer.concat(pending);
      try {
        while (rest.length >= (needed = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : rest.readUInt32BE(1)))) {
          this.push(decodeResponse(method, rest.subarray(0, needed)));
          rest = rest.subarray(needed);
        }
      } catch (error) {
        return done(error as Error);
      }
      [pending, length] = [rest.length === 0 ? [] : [rest], rest.length];
      done();
    },
    flush: (done) => done(length === 0 ? null : new Error(`the member's answer to ${method} ends within a message`)),
  });
}
