// Stands in for a worker: runs the requests of backup.ts, and says how far its resident memory rose above its resting size.
import { readFileSync, writeFileSync } from 'node:fs';
import { copyChanges, openRun } from '../../lib/backup/changes/copy.ts';
import { findChain, logOf } from '../../lib/backup/changes/point.ts';
import { replayScript } from '../../lib/backup/changes/replay.ts';
import { openStore } from '../../lib/backup/store.ts';
import { restoreFunctions } from '../../lib/bootstrap/restore-script.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { backUp } from '../support/programs/etcd-member.ts';
import { BUMP } from './backup-data.ts';

const resident = (field) => 1024 * new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync('/proc/self/status', 'utf8'))[1];

const { signal } = new AbortController();
let etcd, store, resting, log;
const source = () => ({ etcd, now: Date.now });
const saveScript = (download) => store.saveScript('scripts', restoreFunctions({ download, bump: BUMP }), 600, signal);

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
    return saveScript(await store.download(path, 600));
  },
  async beginLog(path) {
    log = logOf(store, path, (await etcd.status()).clusterId);
    await openRun(log, source(), signal);
    const upperBound = async () => ({ maxRevision: (await etcd.status()).revision, maxTime: new Date().toISOString() });
    return backUp(etcd, store, path, { upperBound });
  },
  copyChanges: async () => copyChanges(log, await log.head(signal), source(), { next: async () => false }, signal),
  async prepareReplay(path) {
    const chain = await findChain(log, await store.verify(path, signal), Infinity, signal);
    const replay = await store.saveReplay(path, replayScript(log, chain, signal), signal);
    return { revision: chain.point.revision, link: await saveScript(await store.download(path, 3600, replay)) };
  },
  remove: (path) => store.remove(path),
  memory: () => ({ resting, growth: resident('VmHWM') - resting }),
};

const answer = async ([name, argument]) => process.send((await REQUESTS[name](argument)) ?? {});
process.on('message', (request) => void answer(request));
process.on('disconnect', () => etcd.close());
