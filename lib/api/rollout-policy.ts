import { z } from 'zod';
import { memoizeByIdentity } from '../cache/memoize.ts';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { int32, stringMap, text } from './fields.ts';
import { ANNOTATION, API_VERSION } from './names.ts';

export const DEFAULT_ORDER_DELAY_SECONDS = 30;

const labelKey = (): z.ZodString =>
  text(317).regex(/^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/);
const labelValues = (): z.ZodArray<z.ZodString> => z.array(z.string().max(63)).max(64);

const Requirement = z.object({
  key: labelKey().describe('The label.'),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label is tested.'),
  values: labelValues().optional().describe('The values, for `In` and `NotIn`.'),
});

export const RolloutPolicySpec = z.object({
  clusterSelector: z
    .object({
      matchLabels: stringMap().optional().describe('Labels that a Cluster must have.'),
      matchExpressions: z.array(Requirement).max(32).optional().describe('Requirements that its labels must meet.'),
    })
    .describe('The Clusters that it covers, in any namespace. `{}` selects all.'),
  maxConcurrent: int32().max(1000).describe('How many of them may roll out at once. With 0, none starts.'),
  order: z
    .object({
      label: labelKey().describe('The label of the Clusters that puts them into groups.'),
      values: labelValues()
        .min(1)
        .meta({ 'x-kubernetes-list-type': 'set' })
        .describe("The label's values, with the first group first. Clusters with none of them go last."),
      delaySeconds: int32()
        .optional()
        .describe(
          `How long a cluster of a later group waits once it is due, so that a change to many clusters has reached the earlier groups. The default is ${DEFAULT_ORDER_DELAY_SECONDS}.`,
        ),
    })
    .optional()
    .describe('A cluster starts only when no cluster of an earlier group has a rollout left to do.'),
});
export type RolloutPolicySpec = z.infer<typeof RolloutPolicySpec>;

export interface RolloutPolicy extends KubeObject {
  kind: 'RolloutPolicy';
  spec: RolloutPolicySpec;
}

export const ROLLOUT_POLICIES = resource<RolloutPolicy>(API_VERSION, 'RolloutPolicy', 'rolloutpolicies');

export function selects({ spec }: RolloutPolicy, labels: Record<string, string> = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = spec.clusterSelector;
  const meets = ({ key, operator, values }: z.infer<typeof Requirement>): boolean => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && (values ?? []).includes(value)) === (operator === 'In');
  };
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(meets);
}

/** The value of the label that the policy orders by. */
export const groupOf = ({ spec }: RolloutPolicy, labels: Record<string, string> = {}): string | undefined =>
  spec.order && labels[spec.order.label];

/** The first group has 0. */
export function rankOf({ spec }: RolloutPolicy, group: string | undefined): number {
  const values = spec.order?.values ?? [];
  return group !== undefined && values.includes(group) ? values.indexOf(group) : values.length;
}

const Entry = z.looseObject({
  /** `namespace/name` */
  cluster: z.string(),
  /**
   * `Checking` reserves a place while the cluster's worker lists the fleet, so that no other worker does the same.
   * `Due` takes no place. It is one cluster that the later groups wait for, so that they need not each look for one.
   */
  state: z.enum(['Checking', 'Rolling', 'Failed', 'Due']),
  group: z.string().optional(),
  /** When the place was taken. It counts only while the cluster's record has the same time. */
  takenAt: z.number().optional(),
});
export type Entry = z.infer<typeof Entry>;

/** Who has a policy's places. It is a stored format, described in `docs/reference/stored-data.md`. */
const Places = z.looseObject({
  /** When a worker last made sure that the entries are still true. */
  checkedAt: z.number(),
  /** The policy's UID, once the fleet has been searched for clusters that had taken places before this list was begun. */
  completeFor: z.string().optional(),
  clusters: z.array(Entry),
});
export type Places = z.infer<typeof Places>;

/** An annotation that is lost or damaged gives an empty list, which is not complete. */
export const placesOf = memoizeByIdentity(({ metadata }: RolloutPolicy): Places => {
  const text = metadata.annotations?.[ANNOTATION.places];
  const none = { checkedAt: 0, clusters: [] };
  try {
    return text === undefined ? none : Places.parse(JSON.parse(text));
  } catch {
    return none;
  }
});

/** It is false for a policy that is new, or that was replaced or created again, perhaps from a copy with old entries. */
export const listsAllPlaces = (policy: RolloutPolicy): boolean => placesOf(policy).completeFor === policy.metadata.uid;

export const takesPlace = ({ state }: Entry): boolean => state !== 'Due';
