import { z } from 'zod';
import { int32, objectName, text, timestamp } from './fields.ts';
import { GROUP } from './names.ts';

/** How a person asks for a new CA or service-account key, and what status says about it. */

/** `etcd` is etcd's CA, wherever etcd runs. The others are named after their Secrets. */
export const ROTATED_KEYS = ['etcd', 'ca', 'proxy', 'sa'] as const;
export type RotatedKey = (typeof ROTATED_KEYS)[number];

export const KEY_TITLES: Readonly<Record<RotatedKey, string>> = {
  etcd: "etcd's CA",
  ca: "the cluster's CA",
  proxy: 'the front-proxy CA',
  sa: 'the service-account key',
};

/** On a Machine: for each key, which one signed for the machine, and which other one it trusts. */
export const TRUST_ANNOTATION = `${GROUP}/trust`;

/** On a ControlPlane: a time. A rotation whose `workloadCutoff` is no later than that goes on without the workload. */
export const SKIP_WAIT_ANNOTATION = `${GROUP}/skip-workload-until`;

const RotationRequest = z.object({
  generation: int32().describe(
    'Raise this above the generation in `status.rotations` to start a rotation. Lower it again to take the rotation back, which is possible until the phase `DropOld`.',
  ),
  secretRef: z
    .object({ name: objectName().describe('Name of the Secret, in this namespace.') })
    .optional()
    .describe(
      'A Secret with the new key as `tls.key`, and its certificate or public key as `tls.crt`. It is read when the rotation starts. By default Quorate generates the key.',
    ),
});
export type RotationRequest = z.infer<typeof RotationRequest>;

const request = (what: string): z.ZodOptional<typeof RotationRequest> =>
  RotationRequest.optional().describe(`The rotation of ${what}.`);

export const EtcdRotation = z
  .object({ etcd: request(KEY_TITLES.etcd) })
  .describe("Replaces etcd's CA. A rotation replaces the members and the API servers three times.");

export const ControlPlaneRotation = z
  .object({
    etcd: request('the CA of stacked etcd. For an EtcdCluster, use its own `spec.rotation`'),
    ca: request(KEY_TITLES.ca),
    proxy: request(KEY_TITLES.proxy),
    sa: request(KEY_TITLES.sa),
  })
  .describe(
    'Replaces CAs and the service-account key. A rotation replaces the machines three times, and rotations that start together share those rollouts.',
  );
export type RotationRequests = z.infer<typeof ControlPlaneRotation>;

export const ROTATION_PHASES = [
  'Pending',
  'TrustBoth',
  'SignWithNew',
  'DropOld',
  'SignWithOld',
  'DropNew',
  'Complete',
] as const;
export type RotationPhase = (typeof ROTATION_PHASES)[number];

export const RotationStatus = z.object({
  key: z.enum(ROTATED_KEYS).describe('The key, by its name in `spec.rotation`.'),
  generation: int32().describe('The generation that the key has. It changes when the phase `DropOld` begins.'),
  phase: z
    .enum(ROTATION_PHASES)
    .describe(
      'A rotation goes from `Pending` through `TrustBoth`, `SignWithNew` and `DropOld` to `Complete`. One that is taken back goes through `SignWithOld` and `DropNew`.',
    ),
  waitingFor: z
    .array(text(258))
    .optional()
    .describe(
      'The Machines that have to be replaced in this phase: first those that Quorate replaces, and then up to 100 workers, which you replace. A worker node without a Machine is `Node/NAME`.',
    ),
  workloadCutoff: timestamp()
    .optional()
    .describe(
      'The phase ends once the worker nodes, Pods or token Secrets that were created until this time are gone.',
    ),
  message: text(4096).describe('What this phase does, or what it waits for.'),
});
export type RotationStatus = z.infer<typeof RotationStatus>;

export const rotationStatuses = z
  .array(RotationStatus)
  .optional()
  .describe('Each key whose rotation has been asked for, now or earlier. Any other key has the generation 0.');

/** The entries that a rotation adds to the Secret of a key, beside `tls.crt` and `tls.key`. */
export const ROTATION_ENTRIES = { cert: 'other.crt', key: 'other.key', state: 'rotation.json' } as const;

const Publication = z.looseObject({ for: z.enum(['switch', 'drop']), since: z.number() });
export type Publication = z.infer<typeof Publication>;

/** A stored format, described in `docs/reference/stored-data.md`. Keys are named by the hash of their public key. */
export const RotationState = z.looseObject({
  generation: z.int().min(0),
  /** The key of that generation. During a rotation it is the old one. */
  key: z.string(),
  /** The rotation that is under way. */
  next: z.looseObject({ generation: z.int(), key: z.string() }).optional(),
  /** The new key has signed at some time. */
  hasSwitched: z.boolean().optional(),
  /** Since when new worker nodes and Pods have been given what a move needs. See `functions/model/key-users.ts`. */
  published: Publication.optional(),
  /** The keys that were dropped. The last one is last. */
  retired: z.array(z.string()),
  /** The last rotation ended with the new key being dropped. */
  takenBack: z.boolean().optional(),
});
export type RotationState = z.infer<typeof RotationState>;
