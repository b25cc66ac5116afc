import protobuf from 'protobufjs';

/** Cluster API writes built-in kinds as protobuf. These are the fields that anything reads back. */

const { root } = protobuf.parse(
  `syntax = "proto3";
  message Envelope { bytes raw = 2; }
  message Metadata { string name = 1; string namespace = 3; string resourceVersion = 6; map<string, string> labels = 11; }
  message Other { Metadata metadata = 1; }
  message ConfigMap { Metadata metadata = 1; map<string, string> data = 2; }
  message Secret { Metadata metadata = 1; map<string, bytes> data = 2; string type = 3; }`,
);
const MAGIC = 'k8s\0';

export function decodeBody(kind, body) {
  if (body.toString('latin1', 0, MAGIC.length) !== MAGIC) return JSON.parse(body);
  const { raw } = root.lookupType('Envelope').decode(body.subarray(MAGIC.length));
  const type = root.lookup(kind) ?? root.lookup('Other');
  return type.toObject(type.decode(raw), { bytes: String });
}
