import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { httpsUrl } from '../../../lib/etcd/endpoints.ts';
import { REGISTRY } from '../../../tools/sandbox/guest/network.ts';
import { TestCluster } from './test-cluster.ts';

/**
 * A cluster of real machines on a private network. The test still looks at its members and API servers, through relays
 * that connect from the registry's address. Their certificates must therefore be valid for 127.0.0.1.
 */
export class PrivateCluster extends TestCluster {
  #relays = new Map();

  async urlOf(host, port) {
    const target = httpsUrl(host, port);
    if (!this.#relays.has(target)) this.#relays.set(target, startRelay(host, port));
    return httpsUrl('127.0.0.1', (await this.#relays.get(target)).address().port);
  }
}

async function startRelay(host, port) {
  const relay = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host, port, localAddress: REGISTRY.host, noDelay: true });
    client.on('error', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
    client.pipe(upstream).pipe(client);
  });
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
  return relay;
}
