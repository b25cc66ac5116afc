/**
 * Where a ControlPlane differs from a KubeadmControlPlane (v1beta2, of Cluster API v1.14), by the field's path. It has
 * every other field, under the same name. A test compares the two schemas with these lists, and the API reference shows
 * them.
 */

/** The fields that a ControlPlane lacks, each with the reason. */
export const MISSING_FIELDS: Readonly<Record<string, string>> = {
  'spec.kubeadmConfigSpec.initConfiguration.bootstrapTokens[].expires':
    'kubeadm refuses it, because it gives each token a lifetime too. Use `ttlSeconds`.',
  'status.deprecated': "It serves clients of Cluster API's v1beta1, in which no ControlPlane ever existed.",
};

/** The fields that accept less than a KubeadmControlPlane's do, each with the reason. */
export const NARROWER_FIELDS: Readonly<Record<string, string>> = {
  'spec.machineNaming.template':
    "It takes the three variables, but none of Go's template functions, because Quorate does not run Go templates.",
  'spec.rollout.strategy.rollingUpdate.maxSurge':
    'It takes only a number, and no string. That may be above 1, which a KubeadmControlPlane refuses.',
};
