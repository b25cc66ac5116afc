import type { Duplex } from 'node:stream';

/**
 * As much of SPDY/3.1 as a port-forward from client-go needs. Its headers are never read: they are compressed with a
 * dictionary, and all that they add is the port. Like a real kubelet, this has no flow control.
 */

const HEAD_BYTES = 8;
const CONTROL_V3 = 0x8003_0000;
const SYN_STREAM = CONTROL_V3 + 1;
const SYN_REPLY = CONTROL_V3 + 2;
const RST_STREAM = CONTROL_V3 + 3;
const PING = CONTROL_V3 + 6;
const FIN = 1;

// The replies' headers are one zlib stream. Each is a stored block, of four bytes that count no headers.
const ZLIB_START = Buffer.of(0x78, 0x01);
const NO_HEADERS = Buffer.of(0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0);
const ZLIB_FLUSH = Buffer.of(0, 0, 0, 0xff, 0xff);

/** Gives each stream a connection from `dial` once the client sends on it, which it never does on an error stream. */
export function serveSpdy(socket: Duplex, head: Buffer, dial: () => Duplex): void {
  const targets = new Map<number, Duplex>();
  let replied = false;
  const send = (kind: number, payload: Buffer = Buffer.alloc(0), flags = 0, sent?: () => void): void => {
    const start = Buffer.alloc(HEAD_BYTES);
    start.writeUInt32BE(kind);
    start.writeUInt32BE(flags * 2 ** 24 + payload.length, 4);
    socket.write(Buffer.concat([start, payload]), sent);
  };
  const open = (stream: number): Duplex => {
    const target = dial().on('error', () => {});
    target.on('data', (data: Buffer) => {
      target.pause();
      send(stream, data, 0, () => target.resume());
    });
    // A client opens a stream for errors just before the one for data, and waits for both to end.
    target.on('close', () => [stream, stream - 2].forEach((each) => each > 0 && send(each, undefined, FIN)));
    targets.set(stream, target);
    return target;
  };
  readFrames(socket, head, (kind, flags, payload) => {
    if (kind === SYN_STREAM) {
      send(
        SYN_REPLY,
        Buffer.concat([payload.subarray(0, 4), ...(replied ? [] : [ZLIB_START]), NO_HEADERS, ZLIB_FLUSH]),
      );
      replied = true;
    } else if (kind === PING) send(PING, payload);
    else if (kind === RST_STREAM && payload.length >= 4) targets.get(payload.readUInt32BE())?.destroy();
    else if (kind < 2 ** 31) {
      if (payload.length > 0) (targets.get(kind) ?? open(kind)).write(payload);
      if (flags & FIN) targets.get(kind)?.end();
    }
  });
  socket.on('end', () => socket.destroy()).on('close', () => targets.forEach((target) => target.destroy()));
}

/** A frame's first word is its type, or for data the number of its stream. */
function readFrames(
  socket: Duplex,
  head: Buffer,
  onFrame: (kind: number, flags: number, payload: Buffer) => void,
): void {
  let unread: Buffer = Buffer.alloc(0);
  const read = (data: Buffer): void => {
    unread = Buffer.concat([unread, data]);
    while (unread.length >= HEAD_BYTES && unread.length >= HEAD_BYTES + unread.readUIntBE(5, 3)) {
      const end = HEAD_BYTES + unread.readUIntBE(5, 3);
      onFrame(unread.readUInt32BE(), unread.readUInt8(4), unread.subarray(HEAD_BYTES, end));
      unread = unread.subarray(end);
    }
  };
  read(head);
  socket.on('data', read);
}
