import { isDeepStrictEqual } from 'node:util';
import { parseDocument } from 'yaml';
import { fieldsOf, toYaml } from './format.ts';

export interface ApiServer {
  /** The name of its Node. */
  name: string;
  address: string;
  port: number;
}

/**
 * The new YAML for the key `ClusterStatus`, which kubeadm kept until 1.22, or `undefined` if it lists `servers`
 * already. Text that is not a ClusterStatus is left alone, since no supported kubeadm reads it.
 */
export function reconcileClusterStatus(current: string, servers: ApiServer[], keepOthers: boolean): string | undefined {
  const document = parseDocument(current);
  const status = document.errors.length === 0 ? fieldsOf(document.toJS()) : {};
  if (status['kind'] !== 'ClusterStatus') return undefined;
  const before = fieldsOf(status['apiEndpoints']);
  const listed = servers.map(({ name, address, port }) => [
    name,
    { bindPort: port, ...fieldsOf(before[name]), advertiseAddress: address },
  ]);
  const apiEndpoints: unknown = { ...(keepOthers ? before : {}), ...Object.fromEntries(listed) };
  return isDeepStrictEqual(before, apiEndpoints) ? undefined : toYaml({ ...status, apiEndpoints });
}
