import { ANNOTATION } from '../../../lib/api/names.ts';
import { placeholderNode } from '../../steps/set-placeholder-node.ts';
import type { Verdict } from '../decision.ts';
import type { EtcdRoster } from './roster.ts';

/**
 * `clusterctl move` refuses a Machine that names no Node. With a name, Cluster API reports the Node as lost, and can't
 * delete the Machine while the API is down. So a Machine has one only on request, and loses it when it is deleted.
 */
export function placeholderNodes({ owner, hosts }: EtcdRoster): Verdict[] {
  const requested = ANNOTATION.prepareMove in (owner.metadata.annotations ?? {});
  return hosts.map((host) => {
    const { name: machine, nodeName, deleting, addresses } = host;
    if (nodeName !== undefined && nodeName !== placeholderNode(host)) return undefined;
    const present = requested && !deleting && addresses.length > 0;
    return present === (nodeName !== undefined) ? undefined : { step: 'set-placeholder-node', machine, present };
  });
}
