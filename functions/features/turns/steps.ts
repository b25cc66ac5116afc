import { isDeepStrictEqual } from 'node:util';
import { formatKey } from '../../../lib/api/cluster-key.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { groupOf, placesOf, type Entry, type RolloutPolicy } from '../../../lib/api/rollout-policy.ts';
import type { StepContext, StepDefinitions } from '../../effects/step.ts';
import { rolloutIdOf } from '../../model/rollout-id.ts';
import { orderingPolicy, otherEntries, ownEntry, policiesOf } from '../../model/rollout-policies.ts';
import { carrierOfGoNow } from '../../model/turn.ts';
import { setGoNow } from './effects/go-now.ts';
import { checkEntry, findClustersWithPlaces, findEarlierCluster } from './effects/other-clusters.ts';
import { writePlaces } from './effects/policies.ts';
import { hasRolloutFailed } from './rules.ts';

/**
 * A place counts while the policy and the cluster's record have the same time for it. The record is always written first. So a
 * worker that dies half way leaves an entry that counts for nothing, and one that has stalled can no longer claim a step.
 */

async function writeOwnEntries(
  context: StepContext,
  policies: RolloutPolicy[],
  takenAt: number,
  failed: boolean,
): Promise<void> {
  const { world, record } = context;
  await record.update((stored) => {
    const takenFor = rolloutIdOf(world);
    stored.rollout = {
      dueSince: takenAt,
      dueFor: takenFor,
      ...stored.rollout,
      takenAt,
      takenFor,
      failed: failed || undefined,
    };
  });
  for (const policy of policies)
    await writeOwnEntry(context, policy, { state: failed ? 'Failed' : 'Rolling', takenAt });
}

function writeOwnEntry(
  { clients, world }: StepContext,
  policy: RolloutPolicy,
  fields: Pick<Entry, 'state' | 'takenAt'>,
): Promise<RolloutPolicy> {
  const entry = { cluster: formatKey(world.key), group: groupOf(policy, world.cluster?.metadata.labels), ...fields };
  const others = otherEntries(world, policy);
  const checkedAt = others.length > 0 ? placesOf(policy).checkedAt : clients.now();
  return writePlaces(clients.kube, policy, { checkedAt, clusters: [...others, entry] });
}

/** Of all the clusters that see a free place, only the one that wins this write goes on to list the fleet. */
const reservePlace = (context: StepContext, policy: RolloutPolicy): Promise<RolloutPolicy> =>
  writeOwnEntry(context, policy, { state: 'Checking' });

const policyNamed = ({ world }: StepContext, name: string): RolloutPolicy | undefined =>
  policiesOf(world).find(({ metadata }) => metadata.name === name);

export const turnSteps = {
  'note-rollout-due': {
    quiet: true,
    describe: () => 'Note since when the rollout has been due',
    run: (_, { clients, world, record }) =>
      record.update((stored) => {
        stored.rollout = { ...stored.rollout, dueSince: clients.now(), dueFor: rolloutIdOf(world) };
      }),
  },

  'find-places': {
    quiet: true,
    describe: ({ policy }) =>
      `Look for clusters that are rolling out, and that the RolloutPolicy ${policy} doesn't name`,
    async run({ policy: name }, context) {
      const { clients, world } = context;
      const observed = policyNamed(context, name);
      if (!observed) return;
      const policy = await reservePlace(context, observed);
      const found = await findClustersWithPlaces(clients.kube, world.key, policy);
      const known = otherEntries(world, policy).filter(
        (entry) => !found.some(({ cluster }) => cluster === entry.cluster),
      );
      await writePlaces(clients.kube, policy, { completeFor: policy.metadata.uid, clusters: [...known, ...found] });
    },
  },

  'take-places': {
    // It may find that an earlier group goes first, so an Event could not say what it did.
    quiet: true,
    describe: ({ policies }) => `Take a place under the RolloutPolicy ${policies.join(' and ')}`,
    async run({ outOfTurn }, context) {
      const { clients, world } = context;
      const take = (policies: RolloutPolicy[]): Promise<void> =>
        writeOwnEntries(context, policies, clients.now(), hasRolloutFailed(world));
      const ordering = outOfTurn ? undefined : orderingPolicy(world);
      if (!ordering) return take(policiesOf(world));
      const policy = await reservePlace(context, ordering.policy);
      const earlier = await findEarlierCluster(clients.kube, world.key, ordering);
      if (!earlier) return take(policiesOf(world).map((each) => (each === ordering.policy ? policy : each)));
      // The reservation is dropped. A place from an earlier change is kept until its last new machine has joined.
      const own = ownEntry(world, ordering.policy);
      const clusters = [...otherEntries(world, policy), ...(own?.takenAt === undefined ? [] : [own])];
      // A cluster that has changed its group keeps the place that it has.
      const known = clusters.find(({ cluster }) => cluster === earlier.cluster);
      const entry = { ...earlier, ...known, group: earlier.group };
      const change = { checkedAt: clients.now(), clusters: [...clusters.filter((each) => each !== known), entry] };
      await writePlaces(clients.kube, policy, change);
    },
  },

  'note-failed-rollout': {
    warns: true,
    describe: () => 'Start no other cluster of the same RolloutPolicy, because a new machine of this one has failed',
    run(_, context) {
      const { clients, world } = context;
      return writeOwnEntries(context, policiesOf(world), world.record.rollout?.takenAt ?? clients.now(), true);
    },
  },

  'give-up-places': {
    quiet: true,
    describe: ({ because }) => `Give up the places under the RolloutPolicies: ${because}`,
    async run({ isDone }, { clients, world, record }) {
      const noted = world.record.rollout;
      if (noted?.takenAt !== undefined)
        await record.update((stored) => void (stored.rollout = { dueSince: noted.dueSince, dueFor: noted.dueFor }));
      for (const policy of world.rolloutPolicies?.all ?? []) {
        if (ownEntry(world, policy)) await writePlaces(clients.kube, policy, { clusters: otherEntries(world, policy) });
      }
      // This comes last, because a settled cluster reads the policies only while its record has a rollout.
      if (isDone && noted) await record.update((stored) => void (stored.rollout = undefined));
    },
  },

  'check-places': {
    quiet: true,
    describe: ({ policy }) => `Check that the clusters named by the RolloutPolicy ${policy} still need their places`,
    async run({ policy: name }, context) {
      const { clients } = context;
      const observed = policyNamed(context, name);
      if (!observed) return;
      // Of all the clusters that wait, only the one that wins this write goes on to read the others.
      const policy = await writePlaces(clients.kube, observed, { checkedAt: clients.now() });
      const { clusters } = placesOf(policy);
      const checked = await Promise.all(clusters.map((entry) => checkEntry(clients.kube, policy, entry)));
      const kept = checked.filter((entry) => entry !== undefined);
      const summary = (entries: Entry[]): unknown => entries.map(({ cluster, group }) => [cluster, group]);
      if (!isDeepStrictEqual(summary(kept), summary(clusters)))
        await writePlaces(clients.kube, policy, { clusters: kept });
    },
  },

  'end-roll-out-now': {
    quiet: true,
    describe: () => `Remove the annotation ${ANNOTATION.rollOutNow}, so that the next rollout waits for its turn`,
    async run(_, { clients, world }) {
      const carrier = carrierOfGoNow(world);
      if (carrier) await setGoNow(clients.kube, carrier, null);
    },
  },
} satisfies StepDefinitions;
