import { isDeepStrictEqual } from 'node:util';
import { formatKey } from '../../../lib/api/cluster-key.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { groupOf, placesOf, type Entry } from '../../../lib/api/rollout-policy.ts';
import type { StepContext, StepDefinitions } from '../../effects/step.ts';
import { orderingPolicy, otherEntries, ownEntry, policiesOf } from '../../model/rollout-policies.ts';
import { carrierOfGoNow } from '../../model/turn.ts';
import { setGoNow } from './effects/go-now.ts';
import { checkEntry, findEarlierCluster } from './effects/other-clusters.ts';
import { writePlaces } from './effects/policies.ts';
import { hasRolloutFailed } from './rules.ts';

/**
 * A place counts while the policy and the cluster's record have the same time for it. The record is always written first. So a
 * worker that dies half way leaves an entry that counts for nothing, and one that has stalled can no longer claim a step.
 */

async function enter({ clients, world, record }: StepContext, takenAt: number, failed: boolean): Promise<void> {
  await record.update((stored) => {
    stored.rollout = { dueSince: takenAt, ...stored.rollout, takenAt, failed: failed || undefined };
  });
  for (const policy of policiesOf(world)) {
    const group = groupOf(policy, world.cluster?.metadata.labels);
    const entry: Entry = { cluster: formatKey(world.key), state: failed ? 'Failed' : 'Rolling', group, takenAt };
    const others = otherEntries(world, policy);
    const checkedAt = others.length > 0 ? placesOf(policy).checkedAt : clients.now();
    await writePlaces(clients.kube, policy, { checkedAt, clusters: [...others, entry] });
  }
}

export const turnSteps = {
  'note-rollout-due': {
    quiet: true,
    describe: () => 'Note since when the rollout has been due',
    run: (_, { clients, record }) => record.update((stored) => void (stored.rollout = { dueSince: clients.now() })),
  },

  'take-places': {
    // It may find that an earlier group goes first, so an Event could not say what it did.
    quiet: true,
    describe: ({ policies }) => `Take a place under the RolloutPolicy ${policies.join(' and ')}`,
    async run({ outOfTurn }, context) {
      const { clients, world } = context;
      const ordering = outOfTurn ? undefined : orderingPolicy(world);
      const earlier = ordering && (await findEarlierCluster(clients.kube, world.key, ordering));
      if (!ordering || !earlier) return enter(context, clients.now(), hasRolloutFailed(world));
      const { clusters } = placesOf(ordering.policy);
      // A cluster that has changed its group keeps the place that it has.
      const known = clusters.find(({ cluster }) => cluster === earlier.cluster);
      const entry = { ...earlier, ...known, group: earlier.group };
      const change = { checkedAt: clients.now(), clusters: [...clusters.filter((each) => each !== known), entry] };
      await writePlaces(clients.kube, ordering.policy, change);
    },
  },

  'note-failed-rollout': {
    warns: true,
    describe: () => 'Start no other cluster of the same RolloutPolicy, because a new machine of this one has failed',
    run: (_, context) => enter(context, context.world.record.rollout?.takenAt ?? context.clients.now(), true),
  },

  'give-up-places': {
    quiet: true,
    describe: ({ because }) => `Give up the places under the RolloutPolicies: ${because}`,
    async run({ isDone }, { clients, world, record }) {
      await record.update((stored) => {
        stored.rollout = isDone || !stored.rollout ? undefined : { dueSince: stored.rollout.dueSince };
      });
      for (const policy of world.rolloutPolicies?.all ?? []) {
        if (ownEntry(world, policy)) await writePlaces(clients.kube, policy, { clusters: otherEntries(world, policy) });
      }
    },
  },

  'check-places': {
    quiet: true,
    describe: ({ policy }) => `Check that the clusters named by the RolloutPolicy ${policy} still need their places`,
    async run({ policy: name }, { clients, world }) {
      const observed = policiesOf(world).find(({ metadata }) => metadata.name === name);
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
