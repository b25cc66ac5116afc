import { find } from '../../functions/simulation/objects.ts';
import type { Write } from '../../functions/simulation/ports.ts';
import { serverOf, type State } from '../../functions/simulation/state.ts';
import { LABEL } from '../../lib/api/names.ts';
import type { Finding } from './invariants.ts';

/** Invariant 10, for a write that was made on behalf of `cluster`. */
export function* judgeOwnership(state: State, cluster: string, write: Write): Generator<Finding> {
  if (write.to !== 'management' || write.kind === 'Event') return;
  const stored = find(state, write, write.name);
  if (write.verb !== 'create') {
    const owner = stored?.spec?.clusterName ?? stored?.metadata.labels?.[LABEL.clusterName] ?? cluster;
    if (owner !== cluster) yield ['own-objects', `${cluster} wrote to the ${write.kind} ${write.name} of ${owner}`];
  } else if (write.kind === 'Machine' && !stored) {
    // The provider adopts a VM by its name. It also serves a namesake of the cluster, which the first release made.
    const isNamesakes = new RegExp(`^${cluster}-(etcd|cp)-\\d+$`).test(write.name);
    if (isNamesakes || serverOf(state, write.name)) yield ['own-hosts', `${write.name} would adopt another's VM`];
  }
}
