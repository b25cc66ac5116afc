// Stands in for a worker: runs the requests of backup.ts, and says how far its resident memory rose above its resting size.
import { readFileSync, writeFileSync } from 'node:fs';
import { openStore } from '../../lib/backup/store.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { backUp } from '../support/programs/etcd-member.ts';

const resident = (field) => 1024 * new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'utf8'))[1];

const { signal } = new AbortController();
let etcd, store, resting;

const REQUESTS = {
  async start({ url, credentials, access, key }) {
    store = openStore({ ...access, encryptionKey: Buffer.from(key) });
    etcd = new EtcdClient(url, async () => credentials);
    // A worker at rest has done both, and so has loaded their code.
    await Promise.all([etcd.status(), store.check('check', signal)]);
    // Forgets the peak of loading the code.
    writeFileSync('/proc/self/clear_refs', '5');
    resting = resident('VmRSS');
    return {};
  },
  backUp: (path) => backUp(etcd, store, path),
  async prepareRestore(path) {
    await store.verify(path, signal);
    return store.download(path, 600);
  },
  remove: (path) => store.remove(path),
  memory: () => ({ resting, growth: resident('VmHWM') - resting }),
};

const answer = async ([name, argument]) => process.send((await REQUESTS[name](argument)) ?? {});
process.on('message', (request) => void answer(request));
process.on('disconnect', () => etcd.close());
