import { parse } from 'yaml';
import { ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { parseDocuments } from '../../../lib/manifests/documents.ts';
import { convert } from '../../../tools/convert/convert.ts';

export const SCHEMAS = { ControlPlane: ControlPlaneSpec, EtcdCluster: EtcdClusterSpec };

export const convertText = (text, options?) => convert(parseDocuments(text, 'in', { templates: true }), options);

/** Converts text or objects. The result also has each converted object under its kind. */
export function run(input, options?) {
  const { documents, notes, outcome } = convertText(typeof input === 'string' ? input : JSON.stringify(input), options);
  const objects = documents.map((text) => parse(text));
  return {
    objects,
    notes,
    outcome,
    said: notes.join('\n'),
    ...Object.fromEntries(objects.map((each) => [each.kind, each])),
  };
}
