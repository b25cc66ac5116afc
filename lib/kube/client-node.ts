import { registerHooks } from 'node:module';
import type * as clientNode from '@kubernetes/client-node';

/**
 * The parts of client-node that Quorate uses. Its `KubeConfig` needs two small modules, but gets them from an index of
 * all the typed clients, whose 16 MB of code would stay in every process. So that one import leads to just those two.
 */

const hooks = registerHooks({
  resolve(specifier, context, next) {
    const { parentURL = '' } = context;
    if (specifier !== './gen/index.js' || !parentURL.endsWith('/client-node/dist/config.js'))
      return next(specifier, context);
    const urls = ['./gen/configuration.js', './gen/servers.js'].map((path) => new URL(path, parentURL).href);
    const source = urls.map((url) => `export * from ${JSON.stringify(url)};`).join('');
    return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
  },
});
export const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js').finally(() => hooks.deregister());
export type KubeConfig = clientNode.KubeConfig;

export { HttpMethod, RequestContext } from '@kubernetes/client-node/dist/gen/http/http.js';
export { Watch } from '@kubernetes/client-node/dist/watch.js';
