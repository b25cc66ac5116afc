import type { MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { majorityOf } from '../model/members.ts';
import type { QuorumView } from './cluster-view.ts';

/**
 * While some voter is healthy, a voter of unknown health is one that its peers reach and Quorate does not, so it counts
 * towards quorum.
 */
export function quorumOf(members: Pick<MemberStatus, 'role' | 'healthy' | 'unknown'>[]): QuorumView | undefined {
  const voters = members.filter(({ role }) => role !== 'Learner');
  const healthy = voters.filter((voter) => voter.healthy).length;
  const unknown = voters.filter((voter) => voter.unknown).length;
  if (voters.length === 0 || (healthy === 0 && unknown > 0)) return undefined;
  return { voters: voters.length, healthy, tolerates: healthy + unknown - majorityOf(voters.length) };
}
