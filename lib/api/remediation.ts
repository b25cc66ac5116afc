import { z } from 'zod';
import { int32 } from './fields.ts';

const DEFAULTS = {
  enabled: true,
  unhealthyAfterSeconds: 300,
  bootTimeoutSeconds: 1800,
  retryPeriodSeconds: 10,
  minHealthyPeriodSeconds: 3600,
  maxRetry: Infinity,
};

const seconds = (minimum: number, field: keyof typeof DEFAULTS, meaning: string): z.ZodOptional<z.ZodNumber> =>
  int32(minimum).optional().describe(`${meaning} The default is ${DEFAULTS[field]}.`);

export const Remediation = z
  .object({
    enabled: z.boolean().optional().describe('Whether dead machines are replaced. The default is true.'),
    unhealthyAfterSeconds: seconds(
      1,
      'unhealthyAfterSeconds',
      'How long a machine must stay unhealthy to count as dead. A member that answers clients but has lost its peers counts as dead after at most 10 s.',
    ),
    bootTimeoutSeconds: seconds(1, 'bootTimeoutSeconds', 'How long a new machine may take to boot, and again to join.'),
    retryPeriodSeconds: seconds(
      0,
      'retryPeriodSeconds',
      'The wait before a failed replacement is itself replaced. It doubles with each retry, up to 64 times this value.',
    ),
    minHealthyPeriodSeconds: seconds(
      0,
      'minHealthyPeriodSeconds',
      'A replacement that fails within this time counts as a retry.',
    ),
    maxRetry: int32().optional().describe('How many retries in a row to make. The default is no limit.'),
  })
  .describe('Replacement of dead machines.');
export type Remediation = z.infer<typeof Remediation>;

export type RepairPolicy = Required<Remediation>;

export function repairPolicy(remediation: Remediation | undefined): RepairPolicy {
  return { ...DEFAULTS, ...remediation };
}
