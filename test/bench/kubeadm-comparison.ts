import { TO } from '../../tools/sandbox/demo/versions.ts';
import { ClusterSet } from './cluster-set.ts';
import { median, secondsOf } from './usage.ts';
import { checkGoal, note } from './report.ts';

/** Quorate beside the KubeadmControlPlane controller, both on Cluster API's own core and bootstrap managers. */

const UPGRADE = { version: TO.kubernetes };

export async function benchRoll({ clusterApi, runs }) {
  const roll = async (peer) => {
    await using clusterSet = await ClusterSet.up({ peer, clusterApi, simulated: false });
    await clusterSet.create(1);
    return await secondsOf(() => clusterSet.edit(UPGRADE));
  };
  const [quorate, peer] = [[], []];
  for (let run = 1; run <= runs; run++) {
    quorate.push(await roll(false));
    peer.push(await roll(true));
    note`Run ${run}: Quorate ${quorate.at(-1)} s, KubeadmControlPlane ${peer.at(-1)} s`;
  }
  checkGoal('Times as fast', median(peer) / median(quorate), { atLeast: 2 });
}
