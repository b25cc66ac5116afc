import { ClusterSet } from './cluster-set.ts';
import { peakMegabytes } from './usage.ts';
import { checkGoal, note } from './report.ts';

/** Creates and upgrades many clusters, and a tenth as many. Cluster API is the sandbox's stand-in. */
export async function benchScale({ clusters }) {
  const costOf = async (count) => {
    await using clusterSet = await ClusterSet.up({});
    const cost = await clusterSet.createAndUpgrade(count, 'Quorate');
    const peakOf = (role) => Math.max(...clusterSet.sandbox.pids(role).map(peakMegabytes));
    for (const role of ['watcher', 'worker']) checkGoal(`  Peak MB of a ${role}`, peakOf(role), { atMost: 400 });
    note`  Peak MB of Redis: ${peakOf('redis')}, and of the API server: ${peakOf('kube-apiserver')}`;
    return cost;
  };
  const [small, large] = [await costOf(Math.ceil(clusters / 10)), await costOf(clusters)];
  checkGoal('Time, over that of a tenth', large.seconds / small.seconds, { atMost: 12 });
  checkGoal("The operator's CPU, over that of a tenth", large.operator / small.operator, { atMost: 12 });
}
