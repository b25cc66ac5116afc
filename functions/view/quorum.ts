import type { MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { majorityOf } from '../decide/shared/quorum.ts';
import type { QuorumView } from './cluster-view.ts';

/** Beside a healthy voter, one that Quorate can't ask is one that its peers can reach, so it votes. */
export function quorumOf(members: Pick<MemberStatus, 'role' | 'healthy' | 'unknown'>[]): QuorumView | undefined {
  const voters = members.filter(({ role }) => role !== 'Learner');
  const healthy = voters.filter((voter) => voter.healthy).length;
  const unknown = voters.filter((voter) => voter.unknown).length;
  if (voters.length === 0 || (healthy === 0 && unknown > 0)) return undefined;
  return { voters: voters.length, healthy, tolerates: healthy + unknown - majorityOf(voters.length) };
}
