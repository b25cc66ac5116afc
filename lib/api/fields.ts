import { z } from 'zod';
import { VERSION_PATTERN } from './versions.ts';

/** Building blocks for the schemas of Quorate's kinds. */

export const int32 = (minimum = 0): z.ZodNumber => z.int32().min(minimum).meta({ format: 'int32' });
export const text = (maximum = 256): z.ZodString => z.string().min(1).max(maximum);
export const timestamp = (): z.ZodString => z.string().meta({ format: 'date-time' });
/** In place of a time, this asks for the last one that the log of changes has. */
export const LATEST = 'Latest';
export const pointInTime = (): z.ZodString =>
  text(40).regex(
    /^(Latest|\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))$/,
  );
export const stringMap = (): z.ZodRecord<z.ZodString, z.ZodString> => z.record(z.string(), z.string());
export const objectName = (maximum = 253): z.ZodString => text(maximum).regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/);
export const version = (): z.ZodString => text(64).regex(VERSION_PATTERN);

export const bytes = (): z.ZodNumber => z.int().min(0);
export const revision = (): z.ZodNumber => z.int().min(0);
/** A member's or a cluster's ID, as etcdctl prints it. */
export const etcdId = (): z.ZodString => text(16).regex(/^[0-9a-f]+$/);

export const Arg = z.object({
  name: text().describe('The flag, without its leading dashes.'),
  value: z.string().max(1024).describe('Its value.'),
});
export type Arg = z.infer<typeof Arg>;

export const InfrastructureRef = z
  .object({
    apiGroup: objectName().describe('API group of the template.'),
    kind: text(63)
      .regex(/^[A-Z][A-Za-z0-9]*Template$/)
      .describe('Kind of the template.'),
    name: objectName().describe('Name of the template, in this namespace.'),
  })
  .describe('The infrastructure machine template to clone. Naming another one replaces the machines.');
export type InfrastructureRef = z.infer<typeof InfrastructureRef>;

export const MachineMetadata = z
  .object({
    labels: stringMap().optional().describe('Labels for each Machine.'),
    annotations: stringMap().optional().describe('Annotations for each Machine.'),
  })
  .describe('Labels and annotations for the Machines. A change is copied to them, and replaces none.');
export type MachineMetadata = z.infer<typeof MachineMetadata>;

export const rolloutAfter = timestamp().describe('Once this time has passed, machines made before it are replaced.');

export const rolloutPaused = z
  .boolean()
  .describe(
    'While true, no healthy machine is replaced for being outdated. Repairs and renewals of certificates go on.',
  );

export const deletionPolicy = z
  .enum(['Delete', 'Orphan'])
  .describe(
    'What deleting this object does. `Delete`, the default, destroys its machines. `Orphan` leaves them running, with their Secrets, unless the Cluster is being deleted.',
  );

export const StatusCondition = z.object({
  type: text(316).describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: text(1024).describe('The reason for the status, in CamelCase.'),
  message: z.string().max(32_768).describe('The reason for the status, in sentences.'),
  lastTransitionTime: timestamp().describe(
    'When `status` last changed. For `Settled`, a change of `reason` counts too.',
  ),
  observedGeneration: z.int().min(0).optional().describe('The generation of the spec that this condition describes.'),
});
export type StatusCondition = z.infer<typeof StatusCondition>;

export const RolloutStatus = z.object({
  phase: z
    .enum(['WaitingForWindow', 'WaitingForTurn', 'Paused', 'Rolling', 'Failed'])
    .describe('`Failed` is shown only under a RolloutPolicy, which then starts no other cluster.'),
  policy: text(253).optional().describe('The RolloutPolicy that it waits for.'),
  notBefore: timestamp().optional().describe('The earliest time at which it can go on, if that is known.'),
  placeTakenAt: timestamp().optional().describe('Since when it has had a place under its RolloutPolicies.'),
});
export type RolloutStatus = z.infer<typeof RolloutStatus>;

export const commonStatus = {
  observedGeneration: z.int().min(0).optional().describe('The generation of the spec that this status describes.'),
  selector: z.string().optional().describe('Label selector for the Machines.'),
  replicas: int32().optional().describe('The number of machines that exist.'),
  readyReplicas: int32()
    .optional()
    .describe('The number of machines that are healthy. A control-plane Machine also has to be `Ready`.'),
  upToDateReplicas: int32()
    .optional()
    .describe('The number of machines that match the spec. An etcd machine counts once its member votes.'),
  unhealthyMachines: z
    .array(text(253))
    .optional()
    .describe('Machines that were healthy earlier, and are now unhealthy or of unknown health.'),
  rollout: RolloutStatus.optional().describe(
    'The rollout of the whole cluster. It is present while healthy machines have yet to be replaced.',
  ),
  conditions: z
    .array(StatusCondition)
    .max(32)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .optional()
    .describe(
      '`Available` is true while requests are served. `Settled` is true when the machines match the spec; otherwise its reason says what Quorate is waiting for.',
    ),
};
