import { z } from 'zod';
import { text } from './fields.ts';

/** The environment variables of a static Pod's container, with the same fields as in a Pod. */

const QUANTITY = String.raw`^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$`;

// The API server accepts a field of two types only in exactly this form.
const Quantity = z
  .union([z.int(), z.string()])
  .meta({ anyOf: [{ type: 'integer' }, { type: 'string' }], 'x-kubernetes-int-or-string': true, pattern: QUANTITY });

const optional = z.boolean().optional().describe('Whether the container may start without the value.');

const keyOf = (kind: string): z.ZodOptional<z.ZodObject> =>
  z
    .object({
      name: z.string().optional().describe(`Name of the ${kind}.`),
      key: text(253).describe('Its key.'),
      optional,
    })
    .optional()
    .describe(`A key of a ${kind} in the workload cluster.`);

const ValueSource = z.object({
  fieldRef: z
    .object({
      apiVersion: z.string().optional().describe('The version of the schema. The default is `v1`.'),
      fieldPath: text(512).describe('The field, such as `status.hostIP`.'),
    })
    .optional()
    .describe('A field of the Pod.'),
  resourceFieldRef: z
    .object({
      containerName: z.string().optional().describe('Name of the container.'),
      resource: text().describe('The resource, such as `limits.memory`.'),
      divisor: Quantity.optional().describe('The unit of the value. The default is 1.'),
    })
    .optional()
    .describe("One of the container's requests or limits."),
  fileKeyRef: z
    .object({
      volumeName: text().describe('Name of the volume.'),
      path: text(512).describe('Path of the file in that volume.'),
      key: text().describe('The key in that file.'),
      optional,
    })
    .optional()
    .describe('A key in a file of variables.'),
  configMapKeyRef: keyOf('ConfigMap'),
  secretKeyRef: keyOf('Secret'),
});

export const extraEnvs = z
  .array(
    z.object({
      name: text().describe('Name of the variable.'),
      value: z.string().optional().describe('Its value.'),
      valueFrom: ValueSource.optional().describe(
        'Where the value comes from instead, as in a Pod. Kubernetes does not support a ConfigMap or a Secret in a static Pod, such as this one.',
      ),
    }),
  )
  .max(100)
  .optional()
  .describe('Further environment variables.');
