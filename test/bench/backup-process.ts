// Takes one backup for backup.ts, and prints its resident memory before and at the peak, as the kernel counts it.
import { readFileSync, writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { openStore } from '../../lib/backup/store.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';

const resident = (field) => 1024 * new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'utf8'))[1];

const { url, credentials, access, path, key } = await json(process.stdin);
const store = openStore({ ...access, encryptionKey: key && Buffer.from(key) });
const etcd = new EtcdClient(url, async () => credentials);
const { clusterId, id: memberId, version: etcdVersion, revision } = await etcd.status();
const provenance = { cluster: 'bench', clusterId, memberId, etcdVersion, revision, takenAt: new Date().toISOString() };
const { signal } = new AbortController();

// Forgets the peak of loading the code.
writeFileSync('/proc/self/clear_refs', '5');
const before = resident('VmRSS');
const { sizeBytes } = await store.save(path, etcd.snapshot(signal), provenance, signal);
console.log(JSON.stringify({ sizeBytes, before, peak: resident('VmHWM') }));
etcd.close();
